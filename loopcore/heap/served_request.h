#pragma once

#include "loopcore/heap/routes.h"

namespace loopcore::node {

/// What a sample says of its request.
struct ServedRequest {
  UnitText<sizeof segment::RequestText::method> method;
  UnitText<sizeof segment::RequestText::path> url;
  RouteText route;
  UnitText<sizeof segment::RequestText::traceparent> traceparent;
  /// What functions of other requests share. If one of them was running, inlined, the request is not certain after all.
  std::array<Tagged, 8> suspects;
  std::size_t suspect_count = 0;

  /// It leaves out the query. Empty if a suspect may have been running.
  [[nodiscard]] segment::RequestText text(const std::function<bool(Tagged shared)>& may_have_run) const;
};

/// One request that a server has been sent.
struct HttpRequest {
  Tagged identity = 0;  ///< Of HTTP/1, its IncomingMessage. Of HTTP/2, its stream.
  Tagged headers = 0;   ///< Only of HTTP/2.
};

/// Knows the requests of Node's servers, and the objects in which frameworks hand them on. All that it reads is safe in
/// a signal handler.
class HttpRequests {
 public:
  /// `following` is the next argument, which after a bare HTTP/2 stream is its headers.
  HttpRequest as_request(HeapView& heap, Tagged value, Tagged following) const;
  /// The properties that may lead from a framework's object towards its request.
  [[nodiscard]] std::span<const ValuePath> inwards() const { return inwards_; }

  bool is_answered(HeapView& heap, const HttpRequest& request, std::span<const Tagged> holders) const;
  void describe(HeapView& heap, const HttpRequest& request, std::span<const Tagged> holders, ServedRequest& into) const;

 private:
  void read_trace(HeapView& heap, const HttpRequest& request, ServedRequest& into) const;

  std::array<ValuePath, 5> inwards_{{{".request"}, {".req"}, {".raw"}, {"._req"}, {"._res"}}};
  struct {
    ValuePath raw_headers{".rawHeaders"}, version{".httpVersionMajor"}, method{".method"};
    /// Routers rewrite the last. A probe keeps the first, and Express and Fastify the second.
    std::array<ValuePath, 3> urls{{{"@firstUrl"}, {".originalUrl"}, {".url"}}};
    ValuePath response{".res"}, response_on_socket{".client", "._httpMessage"}, request{".req"}, finished{".finished"};
  } http1_;
  struct {
    ValuePath readable{"._readableState"}, socket{"._host"}, headers{"@headers"}, stream{"@stream"};
    ValuePath server_side{"@protocol"}, flags{"@state", ".flags"};
    ValuePath method{".:method"}, path{".:path"}, traceparent{".traceparent"};
  } http2_;
  /// OpenTelemetry's HTTP instrumentation binds the listeners of each request to the context of its span.
  struct {
    ValuePath span{".prependOnceListener", "^context", "._currentContext", "%OpenTelemetry Context Key SPAN",
                   "._spanContext"};
    ValuePath trace_id{".traceId"}, span_id{".spanId"}, flags{".traceFlags"};
  } open_telemetry_;
  Routes routes_;
};

}  // namespace loopcore::node
