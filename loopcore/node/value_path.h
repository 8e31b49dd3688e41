#pragma once

#include <initializer_list>
#include <vector>

#include "loopcore/node/heap_view.h"

namespace loopcore::node {

/// A way from one of the program's values to another. It is made and destroyed on the loop's thread.
///
///   .name   a property                            ^name   a variable that a function has captured
///   @name   a property whose key is that symbol   %name   an entry of a Map whose key is that symbol
///   [0      an element of an array, up to [9
class ValuePath {
 public:
  ValuePath(std::initializer_list<const char*> steps);

  /// Zero if it leads nowhere. It is safe in a signal handler.
  Tagged from(Tagged value, HeapView& heap) const;

 private:
  struct Step {
    char kind;
    std::size_t index;
    std::shared_ptr<Tagged> name;
  };

  std::vector<Step> steps_;
};

}  // namespace loopcore::node
