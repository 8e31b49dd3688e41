#include <fcntl.h>
#include <fmt/format.h>

#include <cstdio>

#include "agent/api/grpc_log.h"
#include "agent/cli/commands.h"
#include "agent/cli/gate.h"
#include "agent/cli/output_file.h"
#include "agent/cli/run_findings.h"
#include "agent/daemon/daemon.h"
#include "agent/launch/child.h"
#include "agent/launch/launch.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/text/run_report.h"

namespace loopscope {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* chosen = std::getenv("TMPDIR");
    const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    path_ = parent + "/loopscope-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent + " (TMPDIR)");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// A report that cannot be written is no reason not to run the program, or to exit otherwise than it did.
void or_complain(const std::function<void()>& act) try { act(); } catch (const std::runtime_error& error) {
  say(error.what());
}

std::string why_no_loop(const RunOptions& options, const RunFindings& findings) {
  if (!findings.refusal().empty()) return "a probe was refused, because " + findings.refusal();
  const std::string program = std::filesystem::path(options.command.front()).filename();
  if (program == "node" || program == "nodejs") {
    return "Node ended before it ran a script, it is a launcher or is left out by name, or the probe could not load "
           "and said why above";
  }
  return fmt::format(
      "{:?} ran no Node.js and no loop of a shared libuv, other than launchers and what --include or --exclude leaves "
      "out; or it cleared NODE_OPTIONS, LD_PRELOAD or LOOPSCOPE_DIR first. "
      "A program that links libuv statically needs loopcore/probe.h",
      program);
}

/// Returns once the child has exited, and says whether it ran at all.
bool watch(Child& child, const AgentFolder& folder, const RunOptions& options,
           const std::function<void(const Event&)>& observe) {
  const Backends backends = Backends::configure(options.diagnosis);
  capture_grpc_log();
  Daemon daemon(folder, options.diagnosis, backends,
                {[](const char* /*what*/, const std::string& why) { say(why); }, nullptr, observe});
  try {
    daemon.serve_probes();
    for (const Address& address : options.metrics_addresses) say("metrics are at " + daemon.serve_metrics(address));
  } catch (const std::exception& error) {
    say(error.what());
  }
  const bool ran = child.start();
  child.wait();
  return ran;
}

}  // namespace

int run_command(const RunOptions& options) {
  std::optional<TemporaryFolder> temporary;
  std::optional<AgentFolder> folder;
  try {
    load_probe_into(options.command, folder.emplace(temporary.emplace().path()).path());
  } catch (const std::exception& error) {
    if (options.diagnosis.fails_on_stall) throw;
    say(fmt::format("{}. The program runs unwatched.", error.what()));
    folder.reset();
    temporary.reset();
    return become(options.command);
  }

  Child child(options.command);
  std::optional<OutputFile> json_file;
  std::optional<OutputFile> html_file;
  if (!options.json_file.empty()) or_complain([&] { json_file.emplace(options.json_file); });
  if (!options.html_file.empty()) or_complain([&] { html_file.emplace(options.html_file); });
  RunFindings findings(!options.html_file.empty());
  const bool is_gate = options.diagnosis.fails_on_stall;
  Gate gate(options.diagnosis.stall_threshold, options.allowed);
  const bool ran = watch(child, *folder, options, [&](const Event& event) {
    findings.add(event);
    if (is_gate) gate.add(event);
  });
  gate.conclude();
  folder.reset();
  temporary.reset();

  if (!ran) return child.exit_likewise();
  const v1::RunReport report = findings.report();
  if (json_file) or_complain([&] { json_file->write(json::document(report)); });
  if (html_file) or_complain([&] { html_file->write(html::page(findings.with_details(report))); });
  // Node may have left a shared pipe non-blocking.
  fcntl(STDERR_FILENO, F_SETFL, fcntl(STDERR_FILENO, F_GETFL) & ~O_NONBLOCK);
  if (report.loops().empty()) {
    say("no event loop was seen: " + why_no_loop(options, findings));
  } else {
    std::fputs((is_gate ? "loopscope: " + gate.verdict() + '\n' : text::run_report(report)).c_str(), stderr);
    if (!findings.refusal().empty()) say("this is not all: " + findings.refusal());
  }
  const int status = child.exit_likewise();
  if (status != 0 || !is_gate) return status;
  // A gate that could not see must not pass.
  const bool was_blind = report.loops().empty() || !findings.refusal().empty() || gate.was_blind();
  return gate.has_failed() ? kOwnCodeBlocked : was_blind ? kFailure : 0;
}

}  // namespace loopscope
