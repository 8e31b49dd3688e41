#include "agent/cli/moments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <regex>

#include "agent/cli/settings.h"

namespace loopscope {
namespace {

std::string plain(const std::string& text) { return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)); }

/// "15m", "15 minutes ago", "-1w" and "now-15m".
std::optional<Nanos> how_long_ago(const std::string& text) try {
  std::smatch match;
  const std::string lower = plain(text);
  if (lower == "now") return 0ns;
  if (!std::regex_match(lower, match, std::regex(R"((?:(?:now)? *- *)?(\d[^:]*?[a-z])(?: +ago)?)")))
    return std::nullopt;
  const std::string length =
      std::regex_replace(match.str(1), std::regex(" *([smhdw])(ec(ond)?|in(ute)?|our|r|ay|eek)s?"), "$1");
  return length.ends_with('w') ? 7 * parse_duration(length.substr(0, length.size() - 1) + 'd') : parse_duration(length);
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

std::invalid_argument not_a_time(const std::string& text) {
  return std::invalid_argument(fmt::format(
      "{:?} is not a time such as 15m, 03:05, \"yesterday 03:05\", \"2027-03-14 03:05\" or 2027-03-14T03:05:00Z",
      text));
}

WallTime within_range(absl::Time time, const std::string& text) {
  if (time < absl::UnixEpoch() || time > absl::FromUnixSeconds(7'000'000'000)) throw not_a_time(text);
  return WallTime{Nanos{absl::ToUnixNanos(time)}};
}

}  // namespace

/// Abseil takes a TZ that is a rule and no name, such as JST-9, for UTC. The C library, which prints times, does not.
absl::TimeZone Moments::local_zone() {
  const absl::TimeZone named = absl::LocalTimeZone();
  const std::time_t now = std::time(nullptr);
  const auto offset = static_cast<int>(fmt::localtime(now).tm_gmtoff);
  return named.At(absl::FromTimeT(now)).offset == offset ? named : absl::FixedTimeZone(offset);
}

WallTime Moments::parse(const std::string& text, bool is_end, std::optional<WallTime> after) const {
  constexpr std::size_t kLongest = 64;
  if (text.size() > kLongest) throw not_a_time(text.substr(0, kLongest));
  if (const auto ago = how_long_ago(text)) return now_ - *ago;
  enum Part : std::uint8_t { kDay = 1, kHour, kMinute, kSecond, kHalfOfDay, kZone };
  static const std::regex kForm(
      R"((today|yesterday|\d{4}-\d\d?-\d\d?)?(?:(?:^|[t ] *))"
      R"((\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)? *([ap]m)? *(z|utc|[-+]\d\d(?::?\d\d)?)?)?)");
  std::smatch match;
  const std::string lower = std::regex_replace(plain(text), std::regex("^(.+?) +(today|yesterday)$"), "$2 $1");
  if (lower.empty() || !std::regex_match(lower, match, kForm)) throw not_a_time(text);
  const auto number = [&](Part part) { return match[part].matched ? std::stoi(match.str(part)) : 0; };
  const bool has_half = match[kHalfOfDay].matched;
  if ((match[kHour].matched && !match[kMinute].matched && !has_half) || number(kHour) > (has_half ? 12 : 23) ||
      number(kMinute) > 59 || number(kSecond) > 60)
    throw not_a_time(text);
  const int hour = has_half ? number(kHour) % 12 + (match[kHalfOfDay] == "pm" ? 12 : 0) : number(kHour);

  absl::TimeZone zone = zone_;
  if (match[kZone].matched) {
    absl::Time shifted;
    const std::string offset = match[kZone] == "utc" ? "z" : match.str(kZone);
    if (!absl::ParseTime("%Ez", offset, &shifted, nullptr)) throw not_a_time(text);
    zone = absl::FixedTimeZone(static_cast<int>(-absl::ToUnixSeconds(shifted)));
  }
  const auto on = [&](absl::CivilDay day) {
    const auto found =
        zone.At(absl::CivilSecond(day.year(), day.month(), day.day(), hour, number(kMinute), number(kSecond)));
    const bool is_repeated = found.kind == absl::TimeZone::TimeInfo::REPEATED;
    return within_range(!is_repeated ? found.trans : is_end ? found.post : found.pre, text);
  };
  const auto day_of = [&](WallTime time) { return absl::ToCivilDay(absl::FromChrono(time), zone); };

  absl::CivilDay day = day_of(after && !match[kDay].matched ? *after : now_);
  if (!match[kDay].matched && after) return on(day) >= *after ? on(day) : on(day + 1);
  if (!match[kDay].matched) return on(day) <= now_ ? on(day) : on(day - 1);
  if (match[kDay] == "yesterday") --day;
  if (absl::ascii_isdigit(static_cast<unsigned char>(lower[0])) && !absl::ParseCivilTime(match.str(kDay), &day))
    throw std::invalid_argument(fmt::format("there is no day {}", match.str(kDay)));
  return on(is_end && !match[kHour].matched ? day + 1 : day);
}

TimeSpan Moments::span(const std::string& since, const std::string& until) const {
  TimeSpan span;
  if (!since.empty()) span.since = parse(since, false, std::nullopt);
  if (!until.empty()) span.until = parse(until, true, span.since);
  if (span.since && span.since == span.until) *span.until += 1min;
  if (span.since && *span.since > now_ + 1min) throw std::invalid_argument(fmt::format("{:?} is in the future", since));
  if (span.since && span.until && *span.until < *span.since)
    throw std::invalid_argument(fmt::format("the span from {:?} to {:?} ends before it begins", since, until));
  return span;
}

TimeSpan Moments::earlier_span(const std::string& text, WallTime since) const {
  const std::pair<std::string, std::string> ends = absl::StrSplit(text, absl::MaxSplits("..", 1));
  if (const auto shift = ends.second.empty() ? how_long_ago(ends.first) : std::nullopt)
    return {since - *shift, std::nullopt};
  if (plain(text) == "yesterday") return {since - 24h, std::nullopt};
  if (ends.first.empty()) throw not_a_time(text);
  // A time of day is the last before the span, so the same time means the day before.
  const bool is_from_now = plain(ends.first).find("day") != std::string::npos || how_long_ago(ends.first);
  return Moments(is_from_now ? now_ : since - 1s, zone_).span(ends.first, ends.second);
}

}  // namespace loopscope
