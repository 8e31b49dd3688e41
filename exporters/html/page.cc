#include "exporters/html/page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "exporters/json/json.h"
#include "exporters/text/busy_page.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/run_report.h"
#include "exporters/text/stacks.h"
#include "wording/findings.h"
#include "wording/phrases.h"

namespace loopscope::html {
namespace {

constexpr int kMostIncidentsInFull = 30;

constexpr const char* kStyle =
#include <page.css.inc>
    ;
constexpr const char* kScript =
#include <page.js.inc>
    ;

/// What the script needs to write as the sentences do: the units of durations, and the places that are code in them.
std::string wording_of(const std::vector<std::string>& places) {
  nlohmann::json units;
  for (const auto& [below, seconds, decimals, name, sixtieth] : wording::kDurationUnits) {
    units.push_back(
        {{"below", below}, {"seconds", seconds}, {"decimals", decimals}, {"name", name}, {"sixtieth", sixtieth}});
  }
  return nlohmann::json{{"units", units}, {"places", places}}.dump();
}

std::string as_script(const std::string& json) { return absl::StrReplaceAll(json, {{"<", "\\u003c"}}); }

/// `as_text` is for a viewer that runs no scripts, as the preview of an attachment may.
std::string document(const char* kind, const google::protobuf::Message& message, const std::vector<std::string>& places,
                     const std::string& as_text) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>loopscope</title>
<style>{}</style>
<body>
<noscript><pre>{}</pre></noscript>
<script type="application/json" id="data" data-kind="{}">{}</script>
<script type="application/json" id="wording">{}</script>
<script>{}</script>
</html>
)",
                     kStyle, absl::StrReplaceAll(as_text, {{"&", "&amp;"}, {"<", "&lt;"}}), kind,
                     as_script(json::line(message)), as_script(wording_of(places)), kScript);
}

/// The file is to be attached to something, so it must stay small. No finding gets a second incident before all have
/// their first, and past the limit one has neither stacks nor a timeline.
void limit_details(v1::Findings& all) {
  int spare = kMostIncidentsInFull - static_cast<int>(std::ranges::count_if(all.findings(), [](const v1::Finding& it) {
                return !it.incidents().empty();
              }));
  int seen = 0;
  for (v1::Finding& finding : *all.mutable_findings()) {
    auto& incidents = *finding.mutable_incidents();
    if (incidents.empty()) continue;
    while (incidents.size() > 1 + std::max(spare, 0)) incidents.RemoveLast();
    spare -= incidents.size() - 1;
    if (++seen <= kMostIncidentsInFull) continue;
    incidents[0].clear_stacks();
    incidents[0].clear_timeline();
    incidents[0].clear_events_before();
    incidents[0].clear_late_timers();
  }
}

std::string findings_document(v1::RunReport report, const std::string& as_text) {
  v1::Findings all = wording::findings_of(report);
  limit_details(all);
  report.clear_incidents();
  report.clear_late_timers();
  *all.mutable_run() = std::move(report);
  std::vector<std::string> places;
  for (const v1::Finding& finding : all.findings()) {
    for (const v1::Incident& incident : finding.incidents()) places.push_back(wording::place(incident.culprit()));
    if (finding.kind() == wording::kTimerFinding)
      places.push_back(wording::place(finding.late_timers(0).worst().delayed_by()));
  }
  return document("findings", all, places, as_text);
}

}  // namespace

std::string page(const v1::Incident& incident) {
  v1::RunReport report;
  *report.add_incidents() = incident;
  return findings_document(std::move(report), text::incident_page(incident));
}

std::string page(v1::RunReport report) {
  const std::string as_text = text::run_report(report);
  return findings_document(std::move(report), as_text);
}

std::string page(const v1::ProfileReport& report) {
  std::vector<std::string> places;
  for (const v1::Profile& profile : report.profiles()) places.push_back(wording::place(profile.culprit()));
  return document("profile", report, places, text::profile_page(report));
}

std::string page(const v1::BusyProfile& profile) { return document("busy", profile, {}, text::busy_page(profile)); }

}  // namespace loopscope::html
