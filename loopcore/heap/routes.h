#pragma once

#include <span>

#include "loopcore/heap/unit_text.h"
#include "loopcore/heap/value_path.h"
#include "loopcore/segment/samples.h"

namespace loopcore::node {

using RouteText = UnitText<sizeof segment::RequestText::route>;

/// Knows where each framework keeps the template that a request has matched.
class Routes {
 public:
  /// From the request, and the framework's objects that hold it. It is safe in a signal handler.
  void read(HeapView& heap, std::span<const Tagged> holders, RouteText& route) const;

 private:
  /// Appends what comes before the template. False if that is not known, or if the template is not a route's.
  using Prefix = bool (Routes::*)(HeapView& heap, Tagged holder, Tagged found, RouteText& route) const;
  struct Framework {
    ValuePath route;
    Prefix prefix = nullptr;
  };

  bool is_koa_route(HeapView& heap, Tagged context, Tagged found, RouteText& route) const;
  bool express_prefix(HeapView& heap, Tagged request, Tagged found, RouteText& route) const;
  Tagged express_layer(HeapView& heap, Tagged next) const;
  bool append_express_mount(HeapView& heap, Tagged layer, RouteText& route) const;

  /// One that runs within another comes first. NestJS declares its routes to Express or Fastify.
  std::array<Framework, 4> frameworks_{{
      {{"@NextInternalRequestMeta", ".match", ".definition", ".pathname"}},  // Next.js
      {{"@fastify.context", ".config", ".url"}},                             // Fastify
      {{"._matchedRoute"}, &Routes::is_koa_route},                           // Koa's router
      {{".route", ".path"}, &Routes::express_prefix},                        // Express
  }};

  struct {
    ValuePath layers{".matched"}, path{".path"}, first_method{".methods", "[0"};
  } koa_;
  /// Each router has a `next` of its own for each request, which knows the router's layer that the request is in.
  struct {
    ValuePath next{".next"}, outer_next{"^done", "^vals", "[1"}, layers{"^stack"}, layers_tried{"^idx"};
    ValuePath base{".baseUrl"}, route_path{".route", ".path"}, mount{".rawPath"}, key_name{".name"};
    ValuePath second_mount{".matchers", "[1"};
    /// Where a layer has no `mount`: its expression and its keys, in Express 4 and in 5.0 to 5.2.
    std::array<std::array<ValuePath, 2>, 2> compiled{
        {{{{".regexp"}, {".keys"}}}, {{{".matchers", "[0", "^regexp"}, {".matchers", "[0", "^keys"}}}}};
  } express_;
};

}  // namespace loopcore::node
