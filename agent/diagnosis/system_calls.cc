#include "agent/diagnosis/system_calls.h"

#include <sys/syscall.h>

#include <map>

namespace loopscope {

std::string system_call_name(std::int64_t number) {
#define CALL(name) \
  { SYS_##name, #name }
  // clang-format off
  static const std::map<std::int64_t, const char*> names{
      CALL(read), CALL(write), CALL(readv), CALL(writev), CALL(pread64), CALL(pwrite64), CALL(preadv), CALL(pwritev),
      CALL(openat), CALL(close), CALL(newfstatat), CALL(fstat), CALL(statx), CALL(statfs), CALL(getdents64),
      CALL(fsync), CALL(fdatasync), CALL(sync), CALL(msync), CALL(flock), CALL(fcntl), CALL(ioctl), CALL(ftruncate),
      CALL(fallocate), CALL(unlinkat), CALL(mkdirat), CALL(renameat2), CALL(faccessat), CALL(readlinkat),
      CALL(sendfile), CALL(splice), CALL(copy_file_range), CALL(getrandom), CALL(io_uring_enter), CALL(io_getevents),
      CALL(connect), CALL(accept), CALL(accept4), CALL(sendto), CALL(sendmsg), CALL(sendmmsg), CALL(recvfrom),
      CALL(recvmsg), CALL(recvmmsg), CALL(ppoll), CALL(pselect6), CALL(epoll_pwait), CALL(futex), CALL(nanosleep),
      CALL(clock_nanosleep), CALL(restart_syscall), CALL(wait4), CALL(waitid), CALL(clone), CALL(clone3),
      CALL(rt_sigsuspend), CALL(rt_sigtimedwait), CALL(semop), CALL(semtimedop), CALL(msgrcv), CALL(msgsnd),
      CALL(mq_timedreceive), CALL(mq_timedsend), CALL(mmap), CALL(munmap), CALL(mprotect), CALL(madvise),
#if defined(__x86_64__)
      CALL(open), CALL(stat), CALL(lstat), CALL(access), CALL(rename), CALL(unlink), CALL(mkdir), CALL(readlink),
      CALL(poll), CALL(select), CALL(epoll_wait), CALL(pause), CALL(vfork),
#endif
  };
    // clang-format on
#undef CALL
  const auto found = names.find(number);
  return found != names.end() ? found->second : "system call " + std::to_string(number);
}

}  // namespace loopscope
