#include "exporters/html/page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "exporters/json/json.h"
#include "exporters/text/busy_page.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/run_report.h"
#include "exporters/text/stacks.h"
#include "wording/phrases.h"

namespace loopscope::html {
namespace {

constexpr int kMostIncidents = 30;
constexpr int kMostOfOneCulprit = 3;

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

}  // namespace

std::string page(const v1::Incident& incident) {
  return document("incident", incident, {wording::place(incident.culprit())}, text::incident_page(incident));
}

std::string page(v1::RunReport report) {
  const std::string as_text = text::run_report(report);
  // Repeats of one culprit would crowd out the others, in a file that is to be attached to something.
  std::map<std::string, int> repeats;
  google::protobuf::RepeatedPtrField<v1::Incident> kept;
  for (v1::Incident& incident : *report.mutable_incidents()) {
    if (kept.size() < kMostIncidents && ++repeats[incident.group()] <= kMostOfOneCulprit)
      *kept.Add() = std::move(incident);
  }
  report.set_omitted_incidents(report.omitted_incidents() +
                               static_cast<std::uint32_t>(report.incidents_size() - kept.size()));
  report.mutable_incidents()->Swap(&kept);
  std::vector<std::string> places;
  for (const v1::Incident& incident : report.incidents()) places.push_back(wording::place(incident.culprit()));
  for (const v1::Timer& timer : report.late_timers()) places.push_back(wording::place(timer.delayed_by()));
  return document("run", report, places, as_text);
}

std::string page(const v1::ProfileReport& report) {
  std::vector<std::string> places;
  for (const v1::Profile& profile : report.profiles()) places.push_back(wording::place(profile.culprit()));
  return document("profile", report, places, text::profile_page(report));
}

std::string page(const v1::BusyProfile& profile) { return document("busy", profile, {}, text::busy_page(profile)); }

}  // namespace loopscope::html
