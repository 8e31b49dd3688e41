#include "loopcore/probe/shared_segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "loopcore/probe/attach_error.h"

namespace loopcore {

using segment::Segment;

namespace {

/// The probe keeps a few open, and must not take the last ones that the program needs. The lowest free number is given
/// out first, so it tells how many are in use at least.
bool has_descriptors_to_spare() {
  constexpr rlim_t kSpare = 32;
  const Descriptor lowest_free(open("/", O_PATH | O_CLOEXEC));
  rlimit limit{};
  return lowest_free && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(lowest_free.get()) + kSpare <= limit.rlim_cur;
}

}  // namespace

SharedSegment::SharedSegment() {
  // Growing a file past this limit raises SIGXFSZ, which would kill the program.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Segment)) {
    throw AttachError("the file size limit (ulimit -f) is too low for shared memory", EFBIG);
  }
  if (!has_descriptors_to_spare()) throw AttachError("the program is nearly out of file descriptors", EMFILE);
  Descriptor memfd(memfd_create("loopscope", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memfd) throw AttachError::from_errno("memfd_create");
  if (ftruncate(memfd.get(), sizeof(Segment)) != 0) throw AttachError::from_errno("ftruncate");
  if (fcntl(memfd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw AttachError::from_errno("sealing shared memory");
  }
  void* memory = mmap(nullptr, sizeof(Segment), PROT_READ | PROT_WRITE, MAP_SHARED, memfd.get(), 0);
  if (memory == MAP_FAILED) throw AttachError::from_errno("mmap");
  memfd_.reset(std::move(memfd));

  // Not constructed: the pages are zero already, and touching them all would make them resident.
  segment_.reset(static_cast<Segment*>(memory), [](Segment* mapped) { munmap(mapped, sizeof(Segment)); });
  segment_->identity.magic = segment::kMagic;
  segment_->identity.version = segment::kVersion;
  segment_->control.stall_threshold = segment::kDefaultStallThreshold;
  segment_->control.least_brief_span = Nanos::max();
  for (auto& queue : segment_->queues) queue.depth = segment::QueueGauge::kAbsent;
}

void SharedSegment::make_private() {
  memfd_.reset();
  (void)mmap(segment_.get(), sizeof(Segment), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

}  // namespace loopcore
