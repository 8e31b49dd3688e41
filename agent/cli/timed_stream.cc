#include "agent/cli/timed_stream.h"

#include <fmt/format.h>
#include <unistd.h>

#include <future>

#include "wording/wording.h"

namespace loopscope {

TimedStream::TimedStream() {
  sigemptyset(&stop_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop_, signal);
  pthread_sigmask(SIG_BLOCK, &stop_, nullptr);
}

TimedStream::Outcome TimedStream::run(std::optional<Nanos> length, const std::function<void(std::stop_token)>& stream,
                                      const std::function<std::string()>& progress) const {
  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  const std::string whole = length ? " of " + wording::duration(seconds(*length)) : "";
  const Instant start = loopcore::now();
  std::stop_source ending;
  std::future<void> streaming = std::async(std::launch::async, stream, ending.get_token());
  Nanos lasted{};
  for (bool goes_on = true; goes_on;) {
    const timespec pause{0, std::min<Nanos>(length.value_or(Nanos::max()) - lasted, 100ms).count()};
    goes_on = sigtimedwait(&stop_, nullptr, &pause) < 0 && streaming.wait_for(0s) != std::future_status::ready;
    lasted = loopcore::now() - start;
    goes_on = goes_on && (!length || lasted < *length);
    if (shows_progress)
      std::fputs(fmt::format("\r{:.1f} s{}: {}\x1b[K", seconds(lasted), whole, progress()).c_str(), stderr);
  }
  if (shows_progress) std::fputs("\r\x1b[K", stderr);
  ending.request_stop();
  try {
    streaming.get();
    return {lasted, nullptr};
  } catch (const std::exception&) {
    return {lasted, std::current_exception()};
  }
}

}  // namespace loopscope
