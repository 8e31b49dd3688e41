#include <fmt/format.h>

#include "agent/api/messages.h"
#include "agent/cli/moments.h"
#include "agent/cli/store_source.h"
#include "exporters/json/json.h"
#include "exporters/text/incident_text.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

/// Says which span that is.
void choose_span(const SpanChoice& choice, v1::ListIncidentsRequest& request) try {
  const Moments moments;
  const auto [since, until] = moments.span(choice.since, choice.until);
  if (since) *request.mutable_since() = to_message(*since);
  if (until) *request.mutable_until() = to_message(*until);
  if (!since && !until) return;
  const google::protobuf::Timestamp end = to_message(until.value_or(moments.now()));
  say((since ? wording::local_span(request.since(), end) : "until " + wording::local_minute(end)) +
      "; repeats and totals are of the whole hours that this touches");
} catch (const std::invalid_argument& error) {
  throw BadUsage(error.what());
}

}  // namespace

int incidents_command(const IncidentsOptions& options) {
  v1::ListIncidentsRequest request;
  choose_span(options.span, request);
  request.set_service_name(wording::valid_utf8(options.service_name));
  request.set_limit(options.limit);
  request.set_by_total(options.by_total);
  request.set_one_per_group(!options.all && !options.json);
  const v1::ListIncidentsResponse list = from_agent_or_store(
      options.source, [&](ApiClient& agent) { return agent.list_incidents(request); },
      [&](IncidentDatabase& store) { return store.list(request); });

  if (options.json) {
    for (const v1::Incident& incident : list.incidents()) print(json::line(incident));
  } else if (list.incidents().empty()) {
    say(options.service_name.empty() ? "no incidents"
                                     : fmt::format("no incidents of a service called {:?}", options.service_name));
  } else {
    print(text::incident_table(list));
  }
  if (list.incidents_size() == static_cast<int>(options.limit))
    say(fmt::format("these are the {} {}; see --limit", options.by_total ? "first" : "newest", options.limit));
  return 0;
}

}  // namespace loopscope
