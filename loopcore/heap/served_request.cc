#include "loopcore/heap/served_request.h"

#include <algorithm>

namespace loopcore::node {
namespace {

bool is_traceparent(HeapView& heap, Tagged header) {
  constexpr std::u16string_view kName = u"traceparent";
  if (!is_object(header) || heap.word_at(header - 1 + kWord) >> 32U != kName.size()) return false;
  UnitText<kName.size()> name;
  return name.append_string(header) &&
         std::ranges::equal(name.view(), kName, {}, [](char16_t unit) { return unit | 0x20; });
}

}  // namespace

segment::RequestText ServedRequest::text(const std::function<bool(Tagged shared)>& may_have_run) const {
  segment::RequestText text;
  // A whole URL may hold a password.
  if (!url.view().starts_with('/') || std::ranges::any_of(std::span(suspects).first(suspect_count), may_have_run))
    return text;
  text.method.assign(utf8(method.view()));
  text.path.assign(utf8(url.view().substr(0, url.view().find_first_of(u"?#;"))));
  text.route.assign(utf8(route.view()));
  text.traceparent.assign(utf8(traceparent.view()));
  return text;
}

HttpRequest HttpRequests::as_request(HeapView& heap, Tagged value, Tagged following) const {
  // A client's response is an IncomingMessage too, with no method.
  if (http1_.version.from(value, heap) != 0) return {heap.is_string(http1_.method.from(value, heap)) ? value : 0};
  // Symbols are slow to look for, and most streams here are sockets.
  if (http2_.readable.from(value, heap) == 0 || http2_.socket.from(value, heap) != 0) return {};
  if (http2_.path.from(following, heap) != 0 && http2_.server_side.from(value, heap) != 0) return {value, following};
  const Tagged headers = http2_.headers.from(value, heap);
  return {http2_.path.from(headers, heap) != 0 ? http2_.stream.from(value, heap) : 0, headers};
}

bool HttpRequests::is_answered(HeapView& heap, const HttpRequest& request, std::span<const Tagged> holders) const {
  constexpr std::uint64_t kClosed = 2;
  if (request.headers != 0) return (http2_.flags.from(request.identity, heap) >> 32U & kClosed) != 0;
  const auto is_open = [&](Tagged response) {
    const Tagged finished = http1_.finished.from(response, heap);
    return finished != 0 && !heap.is_true(finished) && http1_.request.from(response, heap) == request.identity;
  };
  const auto has_open = [&](Tagged holder) { return is_open(holder) || is_open(http1_.response.from(holder, heap)); };
  return !std::ranges::any_of(holders, has_open) && !is_open(http1_.response_on_socket.from(request.identity, heap));
}

void HttpRequests::describe(HeapView& heap, const HttpRequest& request, std::span<const Tagged> holders,
                            ServedRequest& into) const {
  if (request.headers != 0) {
    into.method.append_string(http2_.method.from(request.headers, heap));
    into.url.append_string(http2_.path.from(request.headers, heap));
  } else {
    into.method.append_string(http1_.method.from(request.identity, heap));
    for (const ValuePath& path : http1_.urls) {
      if (into.url.view().empty()) into.url.append_string(path.from(request.identity, heap));
    }
  }
  routes_.read(heap, holders, into.route);
  read_trace(heap, request, into);
}

void HttpRequests::read_trace(HeapView& heap, const HttpRequest& request, ServedRequest& into) const {
  constexpr std::size_t kMostHeaders = 64;
  auto& trace = into.traceparent;
  if (const Tagged span = open_telemetry_.span.from(request.identity, heap)) {
    trace.append(u"00-");
    trace.append_string(open_telemetry_.trace_id.from(span, heap));
    trace.append(u'-');
    trace.append_string(open_telemetry_.span_id.from(span, heap));
    return trace.append(integer(open_telemetry_.flags.from(span, heap)) % 2 == 1 ? u"-01" : u"-00");
  }
  if (request.headers != 0) return void(trace.append_string(http2_.traceparent.from(request.headers, heap)));
  const Tagged headers = http1_.raw_headers.from(request.identity, heap);
  for (std::size_t index = 0; index < 2 * kMostHeaders && heap.element(headers, index) != 0; index += 2) {
    if (is_traceparent(heap, heap.element(headers, index)))
      return void(trace.append_string(heap.element(headers, index + 1)));
  }
}

}  // namespace loopcore::node
