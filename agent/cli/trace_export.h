#pragma once

#include "agent/cli/commands.h"
#include "agent/model/observer.h"
#include "exporters/otlp/exporter.h"

namespace loopscope {

/// Exports over OTLP if the environment names an endpoint, and otherwise does nothing.
class TraceExport final : public Observer {
 public:
  TraceExport(const otlp::Configuration& configuration, const DiagnosisOptions& options,
              std::function<void(const std::string&)> complain)
      : problems_(configuration.problems) {
    if (!configuration.settings) return;
    exporter_.emplace(
        *configuration.settings,
        otlp::Exporter::Limits{seconds(options.trace_threshold), seconds(options.stall_threshold), options.trace_rate},
        std::move(complain));
  }

  void span_seen(const v1::Span& span) override {
    if (exporter_) exporter_->add(span);
  }
  void describe(v1::AgentHealth& health) override {
    if (exporter_) exporter_->describe(*health.mutable_otlp());
    for (const std::string& problem : problems_) health.add_setting_problems(valid_utf8(problem));
  }

 private:
  std::vector<std::string> problems_;
  std::optional<otlp::Exporter> exporter_;
};

}  // namespace loopscope
