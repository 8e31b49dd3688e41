#include "loopcore/node/served_request.h"

#include <algorithm>

namespace loopcore::node {
namespace {

void copy_text(Tagged string, std::span<char16_t> into) { into[String(string).copy(into.first(into.size() - 1))] = 0; }

bool is_traceparent(const String& header) {
  constexpr std::u16string_view kName = u"traceparent";
  std::array<char16_t, kName.size()> name{};
  return header.length() == name.size() && header.copy(name) == name.size() &&
         std::ranges::equal(name, kName, {}, [](char16_t unit) { return unit | 0x20; });
}

}  // namespace

bool hands_over_request(const segment::ScriptFrame& frame) {
  return frame.file.view().starts_with("node:") &&
         (frame.function.view() == "parserOnIncoming" || frame.function.view() == "endReadableNT");
}

void ServedRequest::read(HeldValues::Outside held) {
  constexpr std::size_t kMostHeaders = 64;
  copy_text(held[Held::kUrl], url_);
  if (url_[0] != '/') return;
  copy_text(held[Held::kMethod], method_);
  const Tagged headers = held[Held::kRawHeaders];
  const auto count = std::min(static_cast<std::size_t>(integer(field(headers, kArrayLength))), 2 * kMostHeaders);
  const Tagged elements = field(headers, kArrayElements);
  for (std::size_t index = kFirstElement; index + 1 < kFirstElement + count; index += 2) {
    if (is_traceparent(String(field(elements, index)))) return copy_text(field(elements, index + 1), traceparent_);
  }
}

void ServedRequest::add_to(segment::ScriptStack& stack, std::size_t frames) const {
  // A whole URL may hold a password.
  if (url_[0] != '/' || std::ranges::count_if(std::span(stack.frames).first(frames), hands_over_request) != 1) return;
  const std::string url = utf8(url_.data());
  stack.method.assign(utf8(method_.data()));
  stack.path.assign(url.substr(0, url.find_first_of("?#;")));
  stack.traceparent.assign(utf8(traceparent_.data()));
}

}  // namespace loopcore::node
