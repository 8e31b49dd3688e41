#include "exporters/html/page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <html_assets.h>

#include <map>

#include "exporters/json/json.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/run_report.h"
#include "exporters/text/stacks.h"

namespace loopscope::html {
namespace {

constexpr int kMostIncidents = 30;
constexpr int kMostOfOneCulprit = 3;

/// `as_text` is for a viewer that runs no scripts, as the preview of an attachment may.
std::string document(const char* kind, const google::protobuf::Message& message, const std::string& as_text) {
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
<script>{}</script>
</html>
)",
                     kStyle, absl::StrReplaceAll(as_text, {{"&", "&amp;"}, {"<", "&lt;"}}), kind,
                     absl::StrReplaceAll(json::line(message), {{"<", "\\u003c"}}), kScript);
}

}  // namespace

std::string page(const v1::Incident& incident) { return document("incident", incident, text::incident_page(incident)); }

std::string page(v1::RunReport report) {
  const std::string as_text = text::run_report(report);
  // Repeats of one culprit would crowd out the others, in a file that is to be attached to something.
  std::map<std::string, int> repeats;
  google::protobuf::RepeatedPtrField<v1::Incident> kept;
  for (v1::Incident& incident : *report.mutable_incidents()) {
    if (kept.size() < kMostIncidents && ++repeats[text::group_of(incident)] <= kMostOfOneCulprit)
      *kept.Add() = std::move(incident);
  }
  report.set_omitted_incidents(report.omitted_incidents() +
                               static_cast<std::uint32_t>(report.incidents_size() - kept.size()));
  report.mutable_incidents()->Swap(&kept);
  return document("run", report, as_text);
}

std::string page(const v1::ProfileReport& report) { return document("profile", report, text::profile_page(report)); }

}  // namespace loopscope::html
