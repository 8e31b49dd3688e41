#include "loopcore/node/value_path.h"

namespace loopcore::node {

ValuePath::ValuePath(std::initializer_list<const char*> steps) {
  v8::Isolate* const isolate = v8::current_isolate();
  for (const char* step : steps) {
    steps_.push_back({step[0], static_cast<std::size_t>(step[1] - '0'),
                      keep(isolate, v8::new_string(isolate, step + 1, v8::kInterned, -1))});
  }
}

Tagged ValuePath::from(Tagged value, HeapView& heap) const {
  for (const auto& [kind, index, name] : steps_) {
    if (!is_object(value) || !name) return 0;
    switch (kind) {
      case '.': value = heap.property(value, *name); break;
      case '@': value = heap.symbol_property(value, *name); break;
      case '^': value = heap.captured(value, *name); break;
      case '%': value = heap.symbol_entry(value, *name); break;
      default: value = heap.element(value, index);
    }
  }
  return value;
}

}  // namespace loopcore::node
