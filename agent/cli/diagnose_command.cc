#include <fmt/format.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "agent/cli/ask_agent.h"
#include "agent/cli/output_file.h"
#include "agent/cli/run_findings.h"
#include "agent/outside/candidates.h"
#include "agent/outside/examination.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/text/diagnosis_page.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

int list_candidates(const DiagnoseOptions& options) {
  constexpr std::size_t kMostOfACommand = 100;
  if (!options.html_file.empty()) throw BadUsage("--html needs a PID; `loopscope diagnose` lists them");
  const std::vector<Candidate> candidates = find_candidates();
  if (candidates.empty()) {
    throw std::runtime_error(
        "no process here runs Node.js or a shared libuv. One that links libuv statically can still be named by its "
        "PID. "
        "To see into another container, use `kubectl debug --target=CONTAINER` or `docker run --pid=container:NAME`");
  }
  constexpr std::string_view kRow = "{:>8}  {:>6}  {:<7}  {}\n";
  std::string text = options.json ? "" : fmt::format(kRow, "PID", "UID", "RUNTIME", "COMMAND");
  for (const auto& [pid, user, runtime, command] : candidates) {
    const std::string start = wording::valid_utf8(command.substr(0, kMostOfACommand));
    text += options.json
                ? nlohmann::json{{"pid", pid}, {"uid", user}, {"runtime", runtime}, {"command", start}}.dump() + '\n'
                : fmt::format(kRow, pid, user, runtime, wording::printable(start));
  }
  print(text);
  return 0;
}

int diagnose(const OutsideProcess& process, const DiagnoseOptions& options, pid_t parent) {
  std::optional<OutputFile> html_file;
  if (!options.html_file.empty()) html_file.emplace(options.html_file);
  const auto is_wanted = [parent] { return getppid() == parent; };
  std::optional<v1::RunReport> report = ask_agent(process, options, is_wanted);
  if (!report) {
    RunFindings findings(false);
    examine(process, options.length, options.stall_threshold, is_wanted, [&](const Event& it) { findings.add(it); });
    report = findings.report();
    report->clear_profile();
  }
  if (!is_wanted()) return kFailure;
  if (report->loops().empty()) throw std::runtime_error(fmt::format("process {} has exited", process.pid()));
  if (html_file) html_file->write(html::page(*report));
  if (options.html_file != "-") print(options.json ? json::document(*report) : text::diagnosis_page(*report));
  return 0;
}

}  // namespace

int diagnose_command(const DiagnoseOptions& options) {
  if (!options.pid) return list_candidates(options);
  // The id of a thread, as top shows it, will do too.
  const std::string whole = OutsideProcess(*options.pid).status("Tgid");
  const OutsideProcess process(whole.empty() ? *options.pid : std::stoi(whole));

  // A child in a session of its own does the work, and leaves between two looks once this process is gone. So no Ctrl-Z
  // holds a thread stopped, and no kill comes between a stop and the putting right of a wait that it has cut short.
  const pid_t parent = getpid();
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  if (child == 0) {
    setsid();
    return diagnose(process, options, parent);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE) say("it was ended by " + wording::signal_in(status));
  return WIFEXITED(status) ? WEXITSTATUS(status) : kFailure;
}

}  // namespace loopscope
