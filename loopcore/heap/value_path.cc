#include "loopcore/heap/value_path.h"

namespace loopcore::node {

ValuePath::ValuePath(std::initializer_list<const char*> steps) {
  for (const char* step : steps) {
    steps_.push_back(
        {step[0], static_cast<std::size_t>(step[1] - '0'), {step + 1, intern != nullptr ? intern(step + 1) : nullptr}});
  }
}

Tagged ValuePath::from(Tagged value, HeapView& heap) const {
  for (const auto& [kind, index, name] : steps_) {
    if (!is_object(value)) return 0;
    switch (kind) {
      case '.': value = heap.property(value, name); break;
      case '@': value = heap.symbol_property(value, name); break;
      case '^': value = heap.captured(value, name); break;
      case '%': value = heap.symbol_entry(value, name); break;
      default: value = heap.element(value, index);
    }
  }
  return value;
}

}  // namespace loopcore::node
