#include "exporters/text/status_page.h"

#include <fmt/format.h>

#include <map>
#include <vector>

#include "wording/phrases.h"

namespace loopscope::text {
namespace {

using namespace wording;

constexpr std::size_t kLabelsShown = 8;

class StatusWriter {
 public:
  void line(std::string_view topic, const std::string& text) {
    status_.page += text.empty() ? "\n" : fmt::format("{:<8}{}\n", topic, text);
  }

  void problem(const std::string& what, const std::string& fix) {
    ++status_.problems;
    line("", "PROBLEM: " + what + ".");
    line("", "Fix: " + fix);
  }

  Status finish() && {
    status_.page +=
        status_.problems == 0 ? "\nNo problems with the set-up.\n" : "\n" + count(status_.problems, "problem") + ".\n";
    return std::move(status_);
  }

 private:
  Status status_;
};

void describe_agent(StatusWriter& out, const v1::AgentHealth& agent, const std::string& folder) {
  out.line("Agent", fmt::format("{} answers in {}; a stall is {} or more", printable(agent.version()),
                                printable(folder), duration(agent.stall_threshold_seconds())));
  if (agent.version() != LOOPSCOPE_VERSION) {
    out.problem("this command is of release " LOOPSCOPE_VERSION, "Restart the agent, so that both are of one release.");
  }
  if (agent.thinning() > 1) {
    out.problem(fmt::format("it is short of CPU, and takes stacks {} times less often", agent.thinning()),
                "Raise its CPU request or limit.");
  }
  if (!agent.recent_refusal().empty()) {
    out.problem("it has just turned a peer away, because " + printable(agent.recent_refusal()),
                "Use the probe of the agent's own release. Past a limit, close clients or run a second agent.");
  }
}

void describe_store(StatusWriter& out, const v1::AgentHealth& agent) {
  out.line("Store", agent.store_problem().empty() ? "incidents reach the disk" : "incidents do not reach the disk");
  if (agent.dropped_incidents() > 0)
    out.line("", count(agent.dropped_incidents(), "incident") + " could not be stored");
  if (agent.store_problem().empty()) return;
  out.problem(printable(agent.store_problem()),
              "Make room on a full disk. Otherwise restart the agent with a --state-dir that it can use.");
}

std::string delivery_phrase(const auto& backend, std::uint64_t delivered, const char* noun, const auto& dropped) {
  if (delivered == 0 && backend.problem().empty())
    return "nothing has been sent to " + printable(backend.endpoint()) + " yet, so delivery is untested";
  std::string phrase = fmt::format("{} delivered to {}", count(delivered, noun), printable(backend.endpoint()));
  for (const auto& [reason, items] : std::map(dropped.begin(), dropped.end())) {
    if (items > 0) phrase += fmt::format(", {} dropped ({})", grouped(items), printable(reason));
  }
  return phrase;
}

void describe_profile(StatusWriter& out, const v1::AgentHealth& agent) {
  const v1::PyroscopeHealth& push = agent.pyroscope();
  if (!agent.profiles()) return out.line("Profile", "off");
  out.line("Profile", agent.has_pyroscope()
                          ? delivery_phrase(push, push.pushed_profiles(), "profile", push.dropped_profiles())
                          : "kept in the store alone; --pyroscope-url on the agent pushes it too");
  // What keeps incidents from the disk keeps the profile from it too.
  if (!agent.profile_store_problem().empty() && agent.store_problem().empty())
    out.problem(printable(agent.profile_store_problem()), "Free some disk, or give the agent another --state-dir.");
  if (push.problem().empty()) return;
  out.problem("the last push failed: " + printable(push.problem()),
              "Check that Pyroscope is up, and the agent's --pyroscope-url and --pyroscope-headers.");
}

void describe_traces(StatusWriter& out, const v1::AgentHealth& agent) {
  if (!agent.has_otlp()) {
    return out.line("Traces", agent.setting_problems().empty()
                                  ? "not exported; OTEL_EXPORTER_OTLP_ENDPOINT on the agent turns that on"
                                  : "not exported");
  }
  const v1::OtlpHealth& otlp = agent.otlp();
  out.line("Traces", delivery_phrase(otlp, otlp.exported_spans(), "span", otlp.dropped_spans()));
  if (otlp.problem().empty()) return;
  out.problem("the last export failed: " + printable(otlp.problem()),
              "Check that the backend is up, and the agent's OTEL_EXPORTER_OTLP_ENDPOINT, _PROTOCOL and _HEADERS. "
              "Port 4318 is usually http/protobuf, and 4317 grpc.");
}

/// Loops that are alike in all but their label are described once.
void describe_loops(StatusWriter& out, const v1::ListLoopsResponse& fleet, const std::string& folder) {
  std::map<std::string, std::vector<const v1::Loop*>> alike;
  for (const v1::Loop& loop : fleet.loops()) {
    std::string key = loop.service_name() + '\0' + loop.runtime() + loop.runtime_version() + loop.libuv_version();
    for (const v1::Gap& gap : loop.gaps()) key += gap.why();
    if (loop.attached()) alike[key].push_back(&loop);
  }
  out.line("Loops", fmt::format("{} attached", grouped(fleet.agent().loops())));
  if (const auto& names = fleet.agent().left_out(); !names.empty())
    out.line(
        "", printable(fmt::format("left out, as launchers or by --include and --exclude: {}", fmt::join(names, ", "))));
  if (fleet.agent().pm2_daemon_is_unwatched()) {
    out.problem("pm2's daemon was started without the probe, so the apps that it runs in cluster mode are not watched",
                fmt::format("Run `loopscope exec --dir {} -- pm2 update`, which restarts the daemon and its apps.",
                            printable(folder)));
  }
  if (alike.empty()) {
    out.problem("no program is being watched",
                fmt::format("Start one with `loopscope exec --dir {} -- node app.js`. A probe that is loaded by hand "
                            "needs LOOPSCOPE_DIR set to that folder.",
                            printable(folder)));
  }
  if (const auto blocked = std::ranges::find_if(
          fleet.loops(), [](const v1::Loop& loop) { return loop.attached() && loop.blocked_seconds() > 0; });
      blocked != fleet.loops().end()) {
    out.line("", "To see what is blocking " + loop_label(*blocked) + ": loopscope show " +
                     printable(blocked->open_stall_id()));
  }
  for (const auto& [key, loops] : alike) {
    out.line("", "");
    for (std::size_t i = 0; i < std::min(loops.size(), kLabelsShown); ++i) {
      const v1::Loop& loop = *loops[i];
      out.line("", fmt::format("{} ({}){}", loop_label(loop), runtime_phrase(loop),
                               loop.blocked_seconds() > 0 ? ", BLOCKED for " + duration(loop.blocked_seconds()) : ""));
    }
    if (loops.size() > kLabelsShown)
      out.line("", "and " + count(loops.size() - kLabelsShown, "more loop") + " like these");
    for (const v1::Gap& gap : loops.front()->gaps()) {
      const std::string phrase = printable(gap.what() + ": " + gap.why());
      if (gap.fix().empty()) {
        out.line("", "  cannot report " + phrase);
      } else {
        out.problem("cannot report " + phrase, printable(gap.fix()));
      }
    }
  }
}

}  // namespace

Status status(const v1::ListLoopsResponse& fleet, const std::string& folder) {
  StatusWriter out;
  describe_agent(out, fleet.agent(), folder);
  describe_store(out, fleet.agent());
  describe_profile(out, fleet.agent());
  describe_traces(out, fleet.agent());
  for (const std::string& problem : fleet.agent().setting_problems()) {
    out.problem(printable(problem), "Correct it in the agent's environment, and restart the agent.");
  }
  describe_loops(out, fleet, folder);
  return std::move(out).finish();
}

}  // namespace loopscope::text
