#include "loopcore/heap/routes.h"

namespace loopcore::node {
namespace {

using namespace std::string_view_literals;

/// Of the group that the expression begins with.
std::size_t length_of_group(std::u16string_view expression) {
  int depth = 0;
  bool is_in_class = false;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const char16_t unit = expression[at];
    if (unit == '\\') ++at;
    if (unit == '[' || unit == ']') is_in_class = unit == '[';
    if (!is_in_class && unit == '(') ++depth;
    if (!is_in_class && unit == ')' && --depth == 0) return at + 1;
  }
  return expression.size();
}

/// Writes the template that an expression was compiled from: its plain text, and a parameter for each capture. False if
/// it has anything else.
bool decompile(std::u16string_view rest, RouteText& route, const auto& append_next_key) {
  for (const auto ending : {u"(?=\\/|$)"sv, u"\\/?"sv, u"(?:\\/$)?"sv}) {
    if (rest.ends_with(ending)) rest.remove_suffix(ending.size());
  }
  if (!rest.starts_with('^')) return false;
  for (std::size_t used = 1; !(rest = rest.substr(used)).empty();) {
    used = 1;
    if (rest.starts_with(u"(?:")) {
      used = 3;
    } else if (rest[0] == '(') {
      used = length_of_group(rest);
      if (rest.starts_with(u"(?") || !append_next_key()) return false;
    } else if (rest.starts_with(u")?")) {
      route.append(rest[used++]);
    } else if (rest[0] == '\\') {
      if (rest.size() < 2 || (rest[1] < 0x80 && std::isalnum(rest[1]) != 0)) return false;
      route.append(rest[used++]);
    } else if (u"|[{*+?.$"sv.find(rest[0]) != std::u16string_view::npos) {
      return false;
    } else if (rest[0] != ')') {
      route.append(rest[0]);
    }
  }
  return true;
}

void drop_last_slash(RouteText& route) {
  if (route.view().ends_with('/')) route.cut(route.view().size() - 1);
}

}  // namespace

void Routes::read(HeapView& heap, std::span<const Tagged> holders, RouteText& route) const {
  for (const auto& [path, prefix] : frameworks_) {
    for (const Tagged holder : holders) {
      const Tagged found = path.from(holder, heap);
      if (!heap.is_string(found)) continue;
      const bool has_prefix = prefix == nullptr || (this->*prefix)(heap, holder, found, route);
      const std::size_t before = route.view().size();
      if (!has_prefix || !route.append_string(found)) return route.cut(0);
      if (before > 0 && route.view().size() == before + 1) drop_last_slash(route);
      return;
    }
  }
}

/// While a router's own middleware runs, the template is that middleware's, which has no methods.
bool Routes::is_koa_route(HeapView& heap, Tagged context, Tagged found, RouteText& /*route*/) const {
  constexpr std::size_t kMostLayers = 32;
  const Tagged layers = koa_.layers.from(context, heap);
  for (std::size_t index = 0; index < kMostLayers; ++index) {
    const Tagged layer = heap.element(layers, index);
    if (koa_.path.from(layer, heap) == found && koa_.first_method.from(layer, heap) != 0) return true;
  }
  return false;
}

Tagged Routes::express_layer(HeapView& heap, Tagged next) const {
  const auto tried = static_cast<std::size_t>(integer(express_.layers_tried.from(next, heap)));
  return heap.element(express_.layers.from(next, heap), tried - 1);
}

/// `baseUrl` is a path, with its ids in it. So the template is put together from the layer of each router on the way.
bool Routes::express_prefix(HeapView& heap, Tagged request, Tagged found, RouteText& route) const {
  Tagged next = express_.next.from(request, heap);
  // A request keeps its last route when that passes it on.
  const Tagged innermost = express_layer(heap, next);
  if (innermost != 0 && express_.route_path.from(innermost, heap) != found) return false;
  const String base(express_.base.from(request, heap));
  if (base.length() == 0) return base.is_string();

  std::array<Tagged, 8> layers{};
  std::size_t count = 0;
  for (next = express_.outer_next.from(next, heap); heap.context_of(next) != 0;
       next = express_.outer_next.from(next, heap)) {
    if (count == layers.size()) return false;
    layers[count++] = express_layer(heap, next);
  }
  // The outermost router has saved an undefined there.
  if (next == 0) return false;
  while (count > 0) {
    if (!append_express_mount(heap, layers[--count], route)) return false;
    drop_last_slash(route);
  }
  return true;
}

bool Routes::append_express_mount(HeapView& heap, Tagged layer, RouteText& route) const {
  if (const Tagged mount = express_.mount.from(layer, heap)) return route.append_string(mount);
  if (express_.second_mount.from(layer, heap) != 0) return false;
  for (const auto& paths : express_.compiled) {
    const Tagged expression = paths[0].from(layer, heap);
    if (heap.type_of(expression) != v8::regexp_type) continue;
    UnitText<512> source;
    const Tagged keys = paths[1].from(layer, heap);
    std::size_t used = 0;
    return source.append_string(heap.field(expression, 4)) && decompile(source.view(), route, [&] {
             route.append(u':');
             return route.append_string(express_.key_name.from(heap.element(keys, used++), heap));
           });
  }
  return false;
}

}  // namespace loopcore::node
