#include "loopcore/runtime/strands.h"

#include "loopcore/proc/memory.h"

namespace loopcore::detail {
namespace {

template <class Value>
Value read_at(const void* address) {
  return loopcore::read_at<Value>(reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace

thread_local constinit Strand* running_strand = nullptr;

std::shared_ptr<const void> copy_of(const Request& request) {
  auto text = std::make_shared<segment::RequestText>();
  text->method.assign(request.method);
  text->route.assign(request.route);
  text->path.assign(request.path.substr(0, request.path.find_first_of("?#;")));
  text->traceparent.assign(request.traceparent);
  return text;
}

void Strands::read(segment::RequestText& request) const {
  constexpr int kDeepest = 64;
  const auto* next = read_at<const Strand*>(running_);
  for (int depth = 0; next != nullptr && depth < kDeepest; ++depth) {
    const auto strand = read_at<Strand>(next);
    if (strand.request != nullptr) return void(request = read_at<segment::RequestText>(strand.request));
    next = strand.awaiter != nullptr ? strand.awaiter : strand.caller;
  }
}

}  // namespace loopcore::detail
