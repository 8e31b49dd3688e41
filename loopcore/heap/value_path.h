#pragma once

#include <initializer_list>
#include <vector>

#include "loopcore/heap/heap_view.h"

namespace loopcore::node {

/// A way from one of the program's values to another. It is made and destroyed on the loop's thread.
///
///   .name   a property                            ^name   a variable that a function has captured
///   @name   a property whose key is that symbol   %name   an entry of a Map whose key is that symbol
///   [0      an element of an array, up to [9
class ValuePath {
 public:
  /// A probe sets this before it makes any.
  static inline std::shared_ptr<Tagged> (*intern)(const char* name) = nullptr;

  ValuePath(std::initializer_list<const char*> steps);

  /// Zero if it leads nowhere. It is safe in a signal handler.
  Tagged from(Tagged value, HeapView& heap) const;

 private:
  struct Step {
    char kind;
    std::size_t index;
    Name name;
  };

  std::vector<Step> steps_;
};

}  // namespace loopcore::node
