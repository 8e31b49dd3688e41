#include "loopcore/node/script_stack.h"

#include <sys/mman.h>

#include <algorithm>

#include "loopcore/probe/helper_file.h"

namespace loopcore::node {
namespace {

void send_map(const Outbox& outbox, const SourceMaps::Place& place) {
  if (!place.path.empty()) {
    send_file(place.path,
              [outbox, message = place.message](int file) { return file >= 0 && outbox.send(message, file); });
    return;
  }
  const HelperFile file([] { return memfd_create("source-map", MFD_CLOEXEC); });
  const std::string& url = place.data_url;
  if (write(file.get(), url.data(), url.size()) == static_cast<ssize_t>(url.size()))
    outbox.send(place.message, file.get());
}

}  // namespace

void ScriptStackSender::send(const Outbox& outbox, const segment::SampleHeader& header,
                             std::span<const segment::ScriptFrame> frames, const segment::RequestText& request) {
  const auto is_own = [this](const auto& frame) { return !own_script.view().empty() && frame.file == own_script; };
  // What the probe calls is the probe's too.
  if (frames.size() > 1 && frames[0].file.view().empty() && is_own(frames[1])) frames = frames.subspan(1);

  // Errands run on one thread. To clear so large a message for each sample would cost more than to fill it.
  static auto* const stack = new segment::ScriptStack;
  stack->header = header;
  stack->header.kind = segment::MessageKind::kScriptStack;
  frames = frames.first(std::min(frames.size(), stack->frames.size()));
  const segment::ScriptFrame* end = std::ranges::remove_copy_if(frames, stack->frames.data(), is_own).out;
  stack->request = request;
  for (const SourceMaps::Place& place : source_maps.take_new()) send_map(outbox, place);
  outbox.send(*stack, -1, end);
}

}  // namespace loopcore::node
