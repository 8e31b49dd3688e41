#include "agent/ingest/mapped_segment.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstring>

#include "agent/core/refusal.h"

namespace loopscope {

using segment::Segment;

MappedSegment map_segment(int untrusted_memfd) {
  // A file that shrinks, or one of huge pages that run out, would turn a read into SIGBUS.
  const int seals = fcntl(untrusted_memfd, F_GET_SEALS);
  struct statfs filesystem {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(untrusted_memfd, &filesystem) != 0 ||
      filesystem.f_type != TMPFS_MAGIC) {
    throw Refusal(Refusal::kMalformed, "its segment is not a sealed memfd");
  }
  struct stat status {};
  if (fstat(untrusted_memfd, &status) != 0 || status.st_size != sizeof(Segment)) {
    throw Refusal(Refusal::kMalformed,
                  fmt::format("its segment has {} bytes, not {}", status.st_size, sizeof(Segment)));
  }
  void* memory = mmap(nullptr, sizeof(Segment), PROT_READ | PROT_WRITE, MAP_SHARED, untrusted_memfd, 0);
  if (memory == MAP_FAILED) {
    throw Refusal(Refusal::kMalformed, fmt::format("its segment cannot be mapped: {}", std::strerror(errno)));
  }
  MappedSegment mapped(static_cast<Segment*>(memory), [](Segment* start) { munmap(start, sizeof(Segment)); });
  if (mapped->identity.magic != segment::kMagic || mapped->identity.version != segment::kVersion) {
    throw Refusal(Refusal::kVersion, "its segment is not of this agent's version");
  }
  return mapped;
}

}  // namespace loopscope
