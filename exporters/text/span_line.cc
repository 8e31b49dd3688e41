#include "exporters/text/span_line.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

std::string details(const v1::Span& span) {
  if (span.has_timer()) return timer_sentence(span.timer());
  if (const v1::Incident* incident = incident_of(span)) return incident->summary();
  std::string text = span.kind() == "iteration" ? "#" + std::to_string(span.iteration()) : span.phase();
  if (span.callbacks() > 0) text += ", " + count(span.callbacks(), "callback");
  if (span.has_callback()) text += ", " + place(span.callback());
  return text;
}

}  // namespace

std::string span_line(const v1::Span& span) {
  return fmt::format("{:%T}.{:03}  {}  {:<9} {:>8}  {}\n", fmt::localtime(span.start_time().seconds()),
                     span.start_time().nanos() / 1'000'000, loop_label(span), span.kind(),
                     duration(span.duration_seconds()), details(span));
}

}  // namespace loopscope::text
