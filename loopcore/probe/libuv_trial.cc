#include "loopcore/probe/libuv_trial.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <map>

#include "loopcore/probe/loop_probe.h"
#include "loopcore/probe/process_lock.h"

namespace loopcore {
namespace {

/// uv_metrics_t, which the oldest headers lack.
struct LoopMetrics {
  std::uint64_t iterations;
  std::uint64_t events;
  std::array<std::uint64_t, 14> more;
};

/// What the trial calls beside the probe's own functions. They are libuv's own, not those of the preload library.
struct TrialLibuv {
#define LOOPCORE_TRIAL_FUNCTIONS(X) \
  X(uv_loop_size)                   \
  X(uv_handle_size)                 \
  X(uv_req_size)                    \
  X(uv_loop_init)                   \
  X(uv_run)                         \
  X(uv_close)                       \
  X(uv_timer_init)                  \
  X(uv_timer_start)                 \
  X(uv_idle_init)                   \
  X(uv_idle_start) X(uv_pipe_init) X(uv_pipe_open) X(uv_write) X(uv_read_start) X(uv_queue_work) X(uv_fs_fchmod)
#define LOOPCORE_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): a declarator
  LOOPCORE_TRIAL_FUNCTIONS(LOOPCORE_DECLARE)
#undef LOOPCORE_DECLARE
  int (*uv_metrics_info)(uv_loop_t*, LoopMetrics*);

  bool find_beside(const void* address_in_libuv) {
    Dl_info module{};
    void* library =
        dladdr(address_in_libuv, &module) != 0 ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    const auto find = [scope = library != nullptr ? library : RTLD_DEFAULT](auto& function, const char* name) {
      return (function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(scope, name))) != nullptr;
    };
#define LOOPCORE_FIND(name) find(name, #name)&&
    const bool has_all = LOOPCORE_TRIAL_FUNCTIONS(LOOPCORE_FIND) find(uv_metrics_info, "uv_metrics_info");
#undef LOOPCORE_FIND
    dlerror();  // Or the program's own next call would get the message.
    return has_all;
  }

  [[nodiscard]] bool has_known_sizes() const {
#define LOOPCORE_HANDLE(type, name) uv_handle_size(UV_##type) == sizeof(uv_##name##_t)&&
#define LOOPCORE_REQUEST(type, name) uv_req_size(UV_##type) == sizeof(uv_##name##_t)&&
    return UV_HANDLE_TYPE_MAP(LOOPCORE_HANDLE) UV_REQ_TYPE_MAP(LOOPCORE_REQUEST) uv_loop_size() == sizeof(uv_loop_t);
#undef LOOPCORE_HANDLE
#undef LOOPCORE_REQUEST
  }
};

/// Has one callback in each phase. It is never torn down, since the process ends with it.
class Scene {
 public:
  /// Each callback, with the phase that it belongs to.
  using Steps = std::vector<Phase>;

  Scene(const Libuv& libuv, const TrialLibuv& more, bool is_watched) : libuv_(libuv), uv_(more) {
    uv_.uv_loop_init(&loop_);
    loop_.data = this;
    if (is_watched) probe_.emplace(libuv, loop_, ProbeOptions{.is_trial = true});
  }

  void run_phases() {
    std::array<int, 2> ends{};
    is_as_expected &= socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 && write(ends[1], "?", 1) == 1;
    uv_.uv_pipe_init(&loop_, &pipe_, 0);
    uv_.uv_pipe_open(&pipe_, ends[0]);
    uv_.uv_timer_init(&loop_, &timer_);
    uv_.uv_idle_init(&loop_, &idle_);
    libuv_.uv_prepare_init(&loop_, &prepare_);
    libuv_.uv_check_init(&loop_, &check_);
    uv_.uv_timer_start(
        &timer_, [](uv_timer_t* timer) { of(timer).start_the_rest(); }, 1, 0);
    is_as_expected &= libuv_private::armed_timers(loop_) == 1 &&
                      &libuv_private::earliest_timer(loop_)->timer() == &timer_ &&
                      libuv_private::expiry(timer_) == libuv_private::loop_time(loop_) + std::chrono::milliseconds{1};
    LoopProbe::run(uv_.uv_run, loop_, UV_RUN_DEFAULT);
    uv_.uv_metrics_info(&loop_, &metrics);
    is_as_expected &=
        probe_ || (is_unused(timer_.u) && is_unused(idle_.u) && is_unused(prepare_.u) && is_unused(check_.u) &&
                   libuv_private::probe(loop_) == nullptr && libuv_private::probe_copy(loop_) == nullptr &&
                   libuv_private::tracker(loop_) == nullptr);
  }

  bool run_jobs() {
    uv_work_t work{};
    uv_fs_t file{};
    uv_.uv_queue_work(
        &loop_, &work, [](uv_work_t* /*request*/) {}, nullptr);
    uv_.uv_fs_fchmod(&loop_, &file, -1, 0, [](uv_fs_t* /*request*/) {});
    LoopProbe::run(uv_.uv_run, loop_, UV_RUN_DEFAULT);
    if (file.result != UV_EBADF) return false;
    if (!probe_) return is_unused(work.reserved) && is_unused(file.reserved);
    const segment::PoolWatch& pool = probe_->segment().pool;
    return pool.counts[0].started == 1 && pool.counts[1].started == 1 && pool.labels[1].name.view() == "fs.fchmod";
  }

  Steps steps;
  LoopMetrics metrics{};
  bool is_as_expected = true;

 private:
  static Scene& of(auto* handle) { return *static_cast<Scene*>(handle->loop->data); }
  static bool is_unused(const auto& words) {
    return std::ranges::all_of(std::as_bytes(std::span(&words, 1)), [](std::byte it) { return it == std::byte{}; });
  }

  void step(Phase phase) {
    steps.push_back(phase);
    is_as_expected &= !probe_ || (probe_->recorder().is_in(phase) && probe_->recorder().in_callback());
  }
  void step_and_close(Phase phase, auto* handle) {
    step(phase);
    uv_.uv_close(reinterpret_cast<uv_handle_t*>(handle), [](uv_handle_t* closed) { of(closed).step(Phase::kClose); });
  }

  void start_the_rest() {
    step_and_close(Phase::kTimers, &timer_);
    uv_.uv_idle_start(&idle_, [](uv_idle_t* it) { of(it).step_and_close(Phase::kIdlePrepare, it); });
    libuv_.uv_prepare_start(&prepare_, [](uv_prepare_t* it) { of(it).step_and_close(Phase::kIdlePrepare, it); });
    libuv_.uv_check_start(&check_, [](uv_check_t* it) { of(it).step_and_close(Phase::kCheck, it); });
    uv_.uv_read_start(
        reinterpret_cast<uv_stream_t*>(&pipe_),
        [](uv_handle_t* it, std::size_t, uv_buf_t* room) {
          *room = {&of(it).byte_, 1};
        },
        [](uv_stream_t* stream, ssize_t size, const uv_buf_t* read) {
          if (size != 1) return;
          of(stream).step(Phase::kPoll);
          of(stream).uv_.uv_write(&of(stream).write_, stream, read, 1, [](uv_write_t* it, int) {
            of(it->handle).step_and_close(Phase::kPending, it->handle);
          });
        });
  }

  const Libuv& libuv_;
  const TrialLibuv& uv_;
  uv_loop_t loop_{};
  std::optional<LoopProbe> probe_;
  uv_timer_t timer_{};
  uv_idle_t idle_{};
  uv_prepare_t prepare_{};
  uv_check_t check_{};
  uv_pipe_t pipe_{};
  uv_write_t write_{};
  char byte_ = 0;
};

/// In the copy, whose one thread has every signal blocked. So a fault ends it without any handler of the program's.
[[noreturn]] void try_out(const Libuv& libuv, const TrialLibuv& more, std::atomic<LibuvTrust>& shown) try {
  prctl(PR_SET_DUMPABLE, 0);
  // It may find a lock held by a thread that was not copied, or a pool whose threads were not.
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  for (const int number : {SIGALRM, SIGABRT}) std::signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &alarm_only, nullptr);
  alarm(2);

  Scene plain(libuv, more, false);
  plain.run_phases();
  Scene watched(libuv, more, true);
  watched.run_phases();
  constexpr std::size_t kSteps = 11;
  if (!plain.is_as_expected || !watched.is_as_expected || plain.steps.size() != kSteps ||
      plain.steps != watched.steps || plain.metrics.events != watched.metrics.events)
    _exit(0);
  shown = LibuvTrust::kPhases;
  if (plain.run_jobs() && watched.run_jobs()) shown = LibuvTrust::kPhasesAndPool;
  _exit(0);
} catch (...) {
  _exit(0);
}

LibuvTrust trial_of(const Libuv& libuv, const void* address_in_libuv) {
  TrialLibuv more{};
  if (!more.find_beside(address_in_libuv) || !more.has_known_sizes()) return LibuvTrust::kNone;
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return LibuvTrust::kNone;
  auto& shown = *static_cast<std::atomic<LibuvTrust>*>(page);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // Unlike fork(), this runs none of the program's handlers, sends it no SIGCHLD, and is hidden from its wait().
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) try_out(libuv, more, shown);
  if (child > 0) waitpid(child, nullptr, __WALL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  const LibuvTrust trust = shown;
  munmap(page, 1);
  return trust;
}

}  // namespace

LibuvTrust trust_in(const Libuv& libuv, const void* address_in_libuv) {
  const unsigned version = libuv.uv_version();
  if (libuv_private::is_known(version)) return LibuvTrust::kPhasesAndPool;
  if (!libuv_private::is_later(version)) return LibuvTrust::kNone;
  static constinit ProcessLock trying;
  static auto& tried = *new std::map<const void*, LibuvTrust>;  // Never destroyed, since a loop may start during exit.
  const std::lock_guard lock(trying);
  const auto [entry, is_new] = tried.try_emplace(address_in_libuv);
  if (is_new) entry->second = trial_of(libuv, address_in_libuv);
  return entry->second;
}

}  // namespace loopcore
