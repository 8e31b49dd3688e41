#pragma once

#include "loopcore/node/v8_api.h"
#include "loopcore/segment/layout.h"

namespace loopcore::node {

/// Keeps the sizes of one isolate's heap in the segment, and says there when V8 aborts for want of memory. All of it is
/// for the loop's thread.
///
/// It adds no callback for a heap that is near its limit. V8 calls only the newest of those, and Node's own are what
/// end a worker in good order and write a snapshot.
class HeapGauge {
 public:
  HeapGauge(v8::Isolate* isolate, segment::Segment& segment);
  HeapGauge(const HeapGauge&) = delete;
  HeapGauge& operator=(const HeapGauge&) = delete;
  ~HeapGauge();

  void read_if_due(Instant at) {
    if (at >= due_) read();
  }
  void read_after_full_gc();

 private:
  void read();
  static void on_abort(const char* reason, std::uintptr_t details);

  v8::Isolate* isolate_;
  segment::HeapWatch& heap_;
  std::size_t young_limit_ = 0;
  Instant due_;
};

}  // namespace loopcore::node
