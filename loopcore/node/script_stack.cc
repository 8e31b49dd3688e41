#include "loopcore/node/script_stack.h"

#include <algorithm>
#include <memory>

namespace loopcore::node {

void ScriptStackSender::send(const Outbox& outbox, const segment::SampleHeader& header,
                             std::span<const segment::ScriptFrame> frames, const segment::RequestText& request) {
  const auto is_own = [this](const auto& frame) { return !own_script.view().empty() && frame.file == own_script; };
  // What the probe calls is the probe's too.
  if (frames.size() > 1 && frames[0].file.view().empty() && is_own(frames[1])) frames = frames.subspan(1);

  const auto stack = std::make_unique<segment::ScriptStack>();
  stack->header = header;
  stack->header.kind = segment::MessageKind::kScriptStack;
  frames = frames.first(std::min(frames.size(), stack->frames.size()));
  const segment::ScriptFrame* end = std::ranges::remove_copy_if(frames, stack->frames.data(), is_own).out;
  stack->request = request;
  source_maps.send_new(outbox);
  outbox.send(*stack, -1, end);
}

}  // namespace loopcore::node
