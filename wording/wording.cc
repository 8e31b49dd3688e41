#include "wording/wording.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace loopscope::wording {

std::string valid_utf8(std::string_view untrusted) {
  // The library throws at a character that is cut short by the end, so one byte more follows.
  std::string text = utf8::replace_invalid(std::string(untrusted) + ' ', '?');
  text.pop_back();
  return text;
}

std::string printable(std::string_view untrusted) {
  const std::string quoted = fmt::format("{:?}", untrusted);
  return quoted.substr(1, quoted.size() - 2);
}

std::string duration(double seconds) {
  if (!(seconds > 0)) return "0";
  const DurationUnit& unit =
      *std::find_if(kDurationUnits.begin(), std::prev(kDurationUnits.end()),
                    [seconds](const DurationUnit& each) { return seconds < each.below_seconds; });
  const double amount = seconds / unit.seconds;
  if (*unit.sixtieth != '\0') {
    const auto parts = std::llround(seconds) * 60 / std::llround(unit.seconds);
    return fmt::format("{} {} {} {}", parts / 60, unit.name, parts % 60, unit.sixtieth);
  }
  const double scale = std::pow(10, unit.decimals);
  return fmt::format("{} {}", std::round(amount * scale) / scale, unit.name);
}

std::string lasted(double seconds, std::string_view state) {
  return duration(seconds) + (state == "open"           ? " so far"
                              : state == "process_died" ? ", until the process died"
                              : state == "detached"     ? ", until the probe detached"
                              : state == "interrupted"  ? " or more, when the agent stopped"
                                                        : "");
}

std::string grouped(std::uint64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string count(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string size(std::uint64_t bytes) {
  const auto kibibytes = static_cast<double>(bytes) / 1024;
  if (kibibytes < 1024) return fmt::format("{:.0f} KiB", kibibytes);
  if (kibibytes < 1024 * 1024) return fmt::format("{:.0f} MiB", kibibytes / 1024);
  return fmt::format("{:.3g} GiB", kibibytes / 1024 / 1024);
}

std::string signal_in(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return "";
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", WTERMSIG(wait_status));
}

std::string percent(double part, double whole) { return fmt::format("{:.0f}%", whole > 0 ? part / whole * 100 : 0); }

std::string place(const Place& where) {
  std::string function = printable(where.function);
  if (where.file.empty() && where.module) {
    const std::string module = printable(where.module->substr(where.module->rfind('/') + 1));
    return fmt::format("{} ({}+{:#x})", function.empty() ? "?" : function, module, where.offset);
  }
  if (where.file.empty()) return function;
  const auto if_known = [](const char* before, std::uint32_t number) {
    return number == 0 ? "" : before + std::to_string(number);
  };
  const bool needs_definition = function.empty() && where.definition_line != where.line;
  return fmt::format("{} ({}{}{}{}{})", function.empty() ? "<anonymous>" : function,
                     where.line_is_definition ? "defined at " : "", printable(where.file), if_known(":", where.line),
                     if_known(":", where.column),
                     if_known(", defined at line ", needs_definition ? where.definition_line : 0));
}

}  // namespace loopscope::wording
