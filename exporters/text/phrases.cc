#include "exporters/text/phrases.h"

#include <fmt/format.h>

#include <cmath>

namespace loopscope::text {
namespace {

std::string without_trailing_zeros(std::string number) {
  number.erase(number.find_last_not_of('0') + 1);
  if (number.back() == '.') number.pop_back();
  return number;
}

/// "a 10 ms", "an 80 ms".
std::string with_article(const std::string& figure) {
  const std::string_view whole = std::string_view(figure).substr(0, figure.find_first_not_of("0123456789"));
  return (whole.starts_with('8') || whole == "11" || whole == "18" ? "an " : "a ") + figure;
}

std::string obstacle_phrase(const v1::Work& work) {
  if (work.kind() == "wait") return "the system woke the loop late; none of the program's code was running";
  if (work.kind() == "callback_before_wait") return "libuv counted its wait from before " + callback_phrase(work);
  if (work.kind() == "callback") {
    return callback_phrase(work) + (work.function().empty() && work.file().empty() ? " was running" : ", was running");
  }
  if (work.phase() == "startup") return "the program was still starting up";
  return fmt::format("the {} phase was busy for {}{}", work.phase(), duration(work.duration_seconds()),
                     work.callbacks() == 0 ? "" : " with " + count(work.callbacks(), "callback"));
}

}  // namespace

std::string printable(std::string_view untrusted) {
  const std::string quoted = fmt::format("{:?}", untrusted);
  return quoted.substr(1, quoted.size() - 2);
}

std::string duration(double seconds) {
  if (seconds <= 0) return "0";
  if (seconds < 0.9995e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 0.9995e-3) return fmt::format("{:.0f} µs", seconds * 1e6);
  if (seconds < 9.95e-3) return without_trailing_zeros(fmt::format("{:.1f}", seconds * 1e3)) + " ms";
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 120) return without_trailing_zeros(fmt::format("{:.2f}", seconds)) + " s";
  const auto whole = std::llround(seconds);
  if (whole < 7200) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string grouped(std::uint64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string count(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string percent(double part, double whole) { return fmt::format("{:.0f}%", whole > 0 ? part / whole * 100 : 0); }

std::string function_key(const v1::Frame& frame) {
  return fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', frame.function(), frame.file(), frame.module(), frame.definition());
}

std::string place(const v1::Frame& frame) {
  if (frame.file().empty() && frame.has_module()) {
    const std::string module = printable(frame.module().substr(frame.module().rfind('/') + 1));
    return fmt::format("{} ({}+{:#x})", frame.function().empty() ? "?" : printable(frame.function()), module,
                       frame.offset());
  }
  if (frame.file().empty()) return printable(frame.function());
  return fmt::format("{} ({}{})", frame.function().empty() ? "<anonymous>" : printable(frame.function()),
                     printable(frame.file()), frame.line() == 0 ? "" : fmt::format(":{}", frame.line()));
}

std::string cause_word(const v1::Incident& incident) {
  if (incident.kind() == "thread_pool") return incident.kind();
  return incident.phase() == "startup" ? incident.phase() : printable(incident.cause());
}

std::string runtime_phrase(const v1::Loop& loop) {
  const std::string runtime =
      loop.runtime_version().empty() ? "" : loop.runtime() + " " + loop.runtime_version() + ", ";
  return printable(fmt::format("pid {}, {}libuv {}", loop.pid(), runtime, loop.libuv_version()));
}

std::string timer_sentence(const v1::Timer& timer) {
  const std::string late = duration(timer.lateness_seconds());
  std::string sentence =
      timer.has_delay_seconds()
          ? fmt::format("{} timer fired at {}, {} late", with_article(duration(timer.delay_seconds())),
                        duration(timer.delay_seconds() + timer.lateness_seconds()), late)
          : fmt::format("a timer fired {} late", late);
  if (timer.has_delayed_by()) {
    const bool explains_most = timer.delayed_by().overlap_seconds() * 2 >= timer.lateness_seconds();
    sentence += (explains_most ? ", because " : ", partly because ") + obstacle_phrase(timer.delayed_by());
  }
  return sentence;
}

std::string callback_phrase(const v1::Work& work) {
  v1::Frame frame;
  frame.set_function(work.function());
  frame.set_file(work.file());
  frame.set_line(work.line());
  const std::string where = place(frame);
  return fmt::format("{} {} callback{}", with_article(duration(work.duration_seconds())), work.phase(),
                     where.empty() ? "" : ", " + where);
}

}  // namespace loopscope::text
