#pragma once

// How figures and places are written, in a verdict and in every output.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace loopscope::wording {

/// Protobuf refuses any other string, and Prometheus a whole scrape that holds one.
std::string valid_utf8(std::string_view untrusted);
inline bool is_utf8(std::string_view text) { return valid_utf8(text) == text; }
/// Escapes whatever a terminal would obey, or a log would take for a new line.
std::string printable(std::string_view untrusted);

/// A duration is written in the first unit that it is below. The HTML report goes by this table too.
struct DurationUnit {
  double below_seconds;
  double seconds;
  int decimals;
  const char* name;
  const char* sixtieth = "";  ///< If it has one, the rest follows in that unit.
};
inline constexpr std::array<DurationUnit, 7> kDurationUnits{{{0.9995e-6, 1e-9, 0, "ns"},
                                                             {0.9995e-3, 1e-6, 0, "µs"},
                                                             {9.95e-3, 1e-3, 1, "ms"},
                                                             {0.9995, 1e-3, 0, "ms"},
                                                             {120, 1, 2, "s"},
                                                             {7199.5, 60, 0, "min", "s"},
                                                             {1e300, 3600, 0, "h", "min"}}};
/// "105 ms", "5.2 ms", "1.5 s", "2 min 5 s".
std::string duration(double seconds);
/// "2 s so far", "2 s, until the process died": an incident's length, by the name of its state.
std::string lasted(double seconds, std::string_view state);

/// "1 callback", "2,000 callbacks".
std::string count(std::uint64_t number, std::string_view noun);
std::string grouped(std::uint64_t number);
/// "1.5 GiB", "148 MiB", "12 KiB".
std::string size(std::uint64_t bytes);
/// "SIGKILL", from what waitpid gives. Empty if the process exited by itself.
std::string signal_in(int wait_status);
/// "37%", and "0%" of nothing.
std::string percent(double part, double whole = 1);

struct Place {
  std::string_view function;
  std::string_view file;
  std::uint32_t line = 0;
  std::optional<std::string_view> module{};
  std::uint64_t offset = 0;
  bool line_is_definition = false;
  std::uint32_t column = 0;
  std::uint32_t definition_line = 0;  ///< It is all that tells apart functions with no name.
};
/// "slowTimer (/app/jobs.js:12)", or as much of it as is known.
std::string place(const Place& where);

}  // namespace loopscope::wording
