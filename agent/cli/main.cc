#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "agent/cli/commands.h"

namespace loopscope {
namespace {

/// Every flag can be given as a variable too: --stall-threshold is LOOPSCOPE_STALL_THRESHOLD.
std::string variable_of(std::string flag) {
  std::ranges::transform(flag, flag.begin(),
                         [](char c) { return c == '-' ? '_' : static_cast<char>(std::toupper(c)); });
  return "LOOPSCOPE" + flag.substr(1);
}

/// `take` gets each value, and may throw std::invalid_argument.
CLI::Option* add_setting(CLI::App& command, const std::string& flag, const std::string& type, const std::string& help,
                         const std::function<void(const std::string&)>& take) {
  const std::string variable = variable_of(flag);
  const auto take_or_explain = [=](const std::string& text) {
    try {
      take(text);
    } catch (const std::invalid_argument& error) {
      const char* from_environment = std::getenv(variable.c_str());
      throw CLI::ValidationError(from_environment != nullptr && text == from_environment ? variable : flag,
                                 error.what());
    }
  };
  return command.add_option_function<std::string>(flag, take_or_explain, help)->type_name(type)->envname(variable);
}

template <class Target>
void add_text(CLI::App& command, const std::string& flag, const std::string& type, const std::string& help,
              Target& target) {
  add_setting(command, flag, type, help, [&target](const std::string& text) { target = text; });
}

void add_folder(CLI::App& command, std::filesystem::path& folder) {
  add_text(command, "--dir", "FOLDER", "Where the agent's sockets are [a per-user runtime folder]", folder);
}

void add_state_folder(CLI::App& command, const std::string& fallback, std::filesystem::path& folder) {
  add_text(command, "--state-dir", "FOLDER", "Where incidents and the profile are stored [" + fallback + "]", folder);
}

void add_flag(CLI::App& command, const std::string& flag, const std::string& help, bool& target) {
  command.add_flag(flag, target, help)->envname(variable_of(flag));
}

void add_loop_filter(CLI::App& command, LoopFilter& choice) {
  add_text(command, "--service", "NAME", "Only this service", choice.service_name);
  add_text(command, "--loop", "NAME", "Only this loop: main, worker-1, ...", choice.loop);
}

void add_loop_choice(CLI::App& command, LoopChoice& choice) {
  add_folder(command, choice.folder);
  add_loop_filter(command, choice);
}

void add_min_duration(CLI::App& command, const std::string& fallback, Nanos& least) {
  add_setting(command, "--min-duration", "DURATION", "Leave out shorter spans; 0 keeps all [" + fallback + "]",
              [&least](const std::string& text) { least = parse_duration(text); });
}

/// For the commands whose result is stacks.
template <class Options>
void add_stack_formats(CLI::App& command, const std::string& html_help, Options& options) {
  add_text(command, "--html", "FILE", html_help, options.html_file);
  add_flag(command, "--folded", "Print the stacks as folded text, weighted in milliseconds", options.folded);
  add_flag(command, "--json", "Print JSON", options.json);
  command.get_option("--folded")->excludes("--json");
}

template <class Target>
void add_duration(CLI::App& command, const std::string& flag, const std::string& help, Target& target) {
  add_setting(command, flag, "DURATION", help, [&target](const std::string& text) {
    target = parse_duration(text);
    if (target < 1ms) throw std::invalid_argument("it must be 1ms or more");
  });
}

/// They are joined by commas, or the flag is repeated.
void add_names(CLI::App& command, const char* flag, const char* help, std::vector<std::string>& names) {
  add_setting(command, flag, "NAMES", help, [&names](const std::string& text) {
    names = CLI::detail::split(CLI::detail::find_and_replace(text, "\n", ","), ',');
    for (std::string& name : names) CLI::detail::trim(name);
    std::erase(names, "");
  })->multi_option_policy(CLI::MultiOptionPolicy::Join);
}

void add_stall_threshold(CLI::App& command, Nanos& threshold) {
  add_duration(command, "--stall-threshold", "Busy this long without polling is a stall [100ms]", threshold);
}

void add_diagnosis(CLI::App& command, const std::string& state_fallback, DiagnosisOptions& options) {
  add_stall_threshold(command, options.stall_threshold);
  add_duration(command, "--sample-after", "Take stacks once an iteration is this long [10ms]", options.sample_after);
  add_state_folder(command, state_fallback, options.state_folder);
  add_duration(command, "--retain", "Forget incidents and the profile after this long [30d]", options.retention.age);
  add_setting(command, "--retain-size", "SIZE", "Keep the incidents under this size [64MB]",
              [&options](const std::string& text) { options.retention.bytes = parse_size(text); });
  add_setting(command, "--retain-profile-size", "SIZE", "Keep the profile under this size [48MB]",
              [&options](const std::string& text) { options.retention.profile_bytes = parse_size(text); });
  add_names(command, "--include", "Watch only these services, as in shop,api-* [all but launchers]",
            options.services.only);
  add_names(command, "--exclude", "Leave out these services [none]", options.services.excluded);
  add_flag(command, "--no-profile", "Sample only long iterations, and keep no profile", options.skips_profile);
  add_text(command, "--pyroscope-url", "URL", "Push the profile to this Pyroscope [none]", options.pyroscope_url);
  add_text(command, "--pyroscope-headers", "PAIRS", "With these headers, as key=value,key=value",
           options.pyroscope_headers);
  add_duration(command, "--pyroscope-interval", "Push this often [15s]", options.push_every);
  add_duration(command, "--trace-threshold", "Export an iteration this busy over OTLP [10ms]", options.trace_threshold);
  command.add_option("--trace-rate", options.trace_rate, "Export at most this many traces a second [10]")
      ->check(CLI::Range(1, 1000))
      ->envname("LOOPSCOPE_TRACE_RATE");
}

void add_store_source(CLI::App& command, StoreSource& source) {
  add_folder(command, source.folder);
  add_state_folder(command, "ask the agent, else the XDG state folder", source.state_folder);
}

void add_span(CLI::App& command, SpanChoice& span) {
  add_text(command, "--since", "TIME", "From 15m ago, 03:05, a date or RFC 3339, in local time", span.since);
  add_text(command, "--until", "TIME", "Up to this [now]", span.until);
}

void add_metrics_addresses(CLI::App& command, const std::string& fallback, std::vector<Address>& addresses) {
  add_setting(command, "--metrics-addr", "HOST:PORT",
              "Where to serve /metrics; several may be joined by commas [" + fallback + "]",
              [&addresses](const std::string& text) {
                addresses.clear();
                for (const std::string& part : CLI::detail::split(text, ',')) addresses.push_back(parse_address(part));
              });
}

void add_program(CLI::App& command, std::vector<std::string>& program) {
  // CLI11 never sees the program's words, which it would split and unquote. This only puts them in the help.
  command.footer("After the options: -- COMMAND [ARGUMENT...]\n\n" + command.get_footer());
  command.prefix_command();
  command.parse_complete_callback([&command, &program] {
    const std::vector<std::string> before_dashes = command.remaining();
    if (!before_dashes.empty() && before_dashes.front().starts_with('-'))
      throw CLI::ExtrasError({before_dashes.front()});
    if (!before_dashes.empty() && !program.empty()) program.insert(program.begin(), "--");
    program.insert(program.begin(), before_dashes.begin(), before_dashes.end());
    if (program.empty()) {
      throw CLI::ValidationError("no command to run; write: loopscope " + command.get_name() + " -- node app.js");
    }
  });
}

int run_command_line(std::vector<std::string> words) {
  const auto dashes = std::ranges::find(words, "--");
  const std::vector<std::string> program(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());

  CLI::App app("Says that an event loop is blocked, where and why.", "loopscope");
  app.set_version_flag("--version", "loopscope " LOOPSCOPE_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  std::function<int()> chosen;
  const auto add_command = [&](const char* name, const char* help, const char* example, auto command, auto& options) {
    CLI::App* added = app.add_subcommand(name, help)->footer(std::string("Example:\n  ") + example);
    added->final_callback([&chosen, command, &options] { chosen = [command, &options] { return command(options); }; });
    return std::ref(*added);
  };

  RunOptions run{program};
  CLI::App& run_app = add_command("run", "Run a program under a private agent, and report on its loops",
                                  "loopscope run --html report.html -- node app.js", run_command, run);
  add_text(run_app, "--html", "FILE", "Also write a visual report to this file", run.html_file);
  add_text(run_app, "--json", "FILE", "Also write the report to this file, as JSON", run.json_file);
  run_app.get_option("--json")->envname("LOOPSCOPE_JSON_FILE");
  add_flag(run_app, "--fail-on-stall", "Exit with 3 if the program's own code blocks a loop",
           run.diagnosis.fails_on_stall);
  add_names(run_app, "--allow", "With that, accept these functions or files, as in hashSync,test/seed.js", run.allowed);
  add_diagnosis(run_app, "none", run.diagnosis);
  add_metrics_addresses(run_app, "none", run.metrics_addresses);
  add_program(run_app, run.command);

  AgentOptions agent;
  CLI::App& agent_app = add_command("agent", "Watch every probe that connects; serve metrics and the gRPC API",
                                    "loopscope agent --metrics-addr :9788", agent_command, agent);
  add_folder(agent_app, agent.folder);
  add_metrics_addresses(agent_app, "127.0.0.1:9788", agent.metrics_addresses);
  add_setting(agent_app, "--grpc-addr", "HOST:PORT",
              "Serve gRPC over TCP too; beyond loopback it needs the next three [none]",
              [&agent](const std::string& text) { agent.grpc_address = parse_address(text); });
  add_text(agent_app, "--grpc-tls-cert", "FILE", "The server's certificate, as PEM", agent.grpc_certificate);
  add_text(agent_app, "--grpc-tls-key", "FILE", "Its key", agent.grpc_key);
  add_text(agent_app, "--grpc-client-ca", "FILE", "Clients need a certificate from this authority",
           agent.grpc_client_authority);
  add_setting(agent_app, "--log-format", "FORMAT", "logfmt or json [logfmt]", [&agent](const std::string& text) {
    const std::string format = CLI::detail::to_lower(CLI::detail::trim_copy(text));
    if (format != "logfmt" && format != "json") throw std::invalid_argument("it must be logfmt or json");
    agent.logs_json = format == "json";
  });
  add_diagnosis(agent_app, "the XDG state folder", agent.diagnosis);

  ExecOptions exec{program};
  CLI::App& exec_app = add_command("exec", "Become a program, with the probe loaded and reporting to a running agent",
                                   "loopscope exec -- node app.js", exec_command, exec);
  add_folder(exec_app, exec.folder);
  add_program(exec_app, exec.command);

  DiagnoseOptions diagnose;
  CLI::App& diagnose_app = add_command("diagnose", "Say why a running process is stuck, with no probe and no restart",
                                       "loopscope diagnose 4021", diagnose_command, diagnose);
  diagnose_app.add_option("PID", diagnose.pid, "With none, list the candidates")
      ->check(CLI::Range(1, INT_MAX).description(""));
  add_duration(diagnose_app, "--for", "Look for this long [2s]", diagnose.length);
  add_stall_threshold(diagnose_app, diagnose.stall_threshold);
  add_folder(diagnose_app, diagnose.folder);
  add_text(diagnose_app, "--html", "FILE", "Also write a visual report to this file", diagnose.html_file);
  add_flag(diagnose_app, "--json", "Print JSON, as `run --json` writes it", diagnose.json);

  StatusOptions status;
  CLI::App& status_app = add_command("status", "Check the set-up, and say how to fix what is wrong", "loopscope status",
                                     status_command, status);
  add_folder(status_app, status.folder);
  add_flag(status_app, "--json", "Print the agent's health and its loops as JSON", status.json);

  TopOptions top;
  CLI::App& top_app = add_command("top", "Watch every loop, worst first; into a pipe, print one table",
                                  "loopscope top --service checkout", top_command, top);
  add_loop_choice(top_app, top.loops);
  add_duration(top_app, "--interval", "The figures are of this much time [1s]", top.interval);

  TailOptions tail;
  CLI::App& tail_app = add_command("tail", "Print spans as they happen",
                                   "loopscope tail --service checkout --min-duration 20ms", tail_command, tail);
  add_loop_choice(tail_app, tail.loops);
  add_min_duration(tail_app, "1ms", tail.min_duration);
  add_flag(tail_app, "--json", "One JSON object per line", tail.json);

  RecordOptions record;
  CLI::App& record_app = add_command("record", "Write spans to a trace for Perfetto, until Ctrl-C",
                                     "loopscope record -o trace.json --for 30s", record_command, record);
  record_app.add_option("-o,--output", record.file, "The trace, or - for stdout")
      ->type_name("FILE")
      ->envname("LOOPSCOPE_OUTPUT")
      ->required();
  add_duration(record_app, "--for", "Stop after this long [at Ctrl-C]", record.length);
  add_loop_choice(record_app, record.loops);
  add_min_duration(record_app, "100us", record.min_duration);

  const bool has_state_flag =
      std::ranges::any_of(words, [](const std::string& word) { return word.starts_with("--state-dir"); });
  ProfileOptions profile{{.has_state_flag = has_state_flag}};
  CLI::App& profile_app =
      add_command("profile", "Show where the busy time went, stalled or not: from the store, or from now on",
                  "loopscope profile --since 03:05 --until 03:15", profile_command, profile);
  add_span(profile_app, profile.span);
  add_duration(profile_app, "--for", "The span's length. With no span, sample for this long [10s]", profile.length);
  add_text(profile_app, "--against", "TIME", "Compare with the span that starts then, or 1d earlier, or START..END",
           profile.against);
  add_text(profile_app, "--route", "ROUTE", "Only this route: /orders/:id, or \"GET /orders/:id\"", profile.route);
  add_loop_filter(profile_app, profile.loops);
  add_store_source(profile_app, profile.source);
  add_stack_formats(profile_app, "Also write a flame graph to this file", profile);
  add_text(profile_app, "--pprof", "FILE", "Also write the stacks to this file, for `go tool pprof`",
           profile.pprof_file);

  IncidentsOptions incidents{{.has_state_flag = has_state_flag}};
  CLI::App& incidents_app = add_command("incidents", "List stored incidents, newest first",
                                        "loopscope incidents --service checkout", incidents_command, incidents);
  add_store_source(incidents_app, incidents.source);
  add_span(incidents_app, incidents.span);
  add_text(incidents_app, "--service", "NAME", "Only this service", incidents.service_name);
  incidents_app.add_option("--limit", incidents.limit, "At most this many [100]")
      ->check(CLI::Range(1, 1000))
      ->envname("LOOPSCOPE_LIMIT");
  add_flag(incidents_app, "--all", "Each stored repeat, not only the newest of each group", incidents.all);
  add_flag(incidents_app, "--by-total", "Rank the groups by their total blocked time", incidents.by_total);
  add_flag(incidents_app, "--json", "One JSON object per line, of each stored repeat", incidents.json);

  ShowOptions show{{.has_state_flag = has_state_flag}};
  CLI::App& show_app =
      add_command("show", "Explain one incident", "loopscope show 3fa9 --html incident.html", show_command, show);
  show_app.add_option("ID", show.id, "Its id, or the start of it")->required();
  add_store_source(show_app, show.source);
  add_stack_formats(show_app, "Also write a visual report to this file", show);

  std::filesystem::path install_folder;
  CLI::App& install_app =
      add_command("install-probe", "Copy the probes into a folder that a program's container shares",
                  "loopscope install-probe /loopscope/probe", install_probe_command, install_folder);
  install_app.add_option("FOLDER", install_folder, "Where to put them")->required();

  // Set last, or each command would inherit it.
  app.footer(
      "Examples:\n"
      "  loopscope run --html report.html -- node app.js    Explain one run\n"
      "  loopscope diagnose 4021                            Or a process that is stuck now\n"
      "  loopscope agent &                                  Or keep watching:\n"
      "  loopscope exec -- node app.js &\n"
      "  loopscope top\n\n"
      "`loopscope COMMAND --help` has each command's options.\n"
      "Exit status: 0 success, 1 failure, 2 a wrong command line, 3 a stall under --fail-on-stall.\n"
      "Otherwise run and exec exit as the program does.");

  try {
    std::ranges::reverse(words);  // The order that CLI11 wants.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    say(fmt::format("{}; see `loopscope {}--help`", error.what(), command));
    return kBadUsage;
  }
  if (!program.empty() && !run_app.parsed() && !exec_app.parsed()) {
    say("only run and exec take a command; start it with `loopscope exec` under an agent, and then ask that");
    return kBadUsage;
  }
  if (!run.json_file.empty() && run.json_file == run.html_file) {
    say("--json and --html name the same file");
    return kBadUsage;
  }
  if (!profile.pprof_file.empty() && profile.pprof_file == profile.html_file)
    throw BadUsage("--pprof and --html name the same file");
  if (chosen) return chosen();
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace loopscope

int main(int argc, char** argv) try {
  return loopscope::run_command_line({argv + 1, argv + argc});
} catch (const loopscope::BadUsage& error) {
  loopscope::say(error.what());
  return loopscope::kBadUsage;
} catch (const std::exception& error) {
  loopscope::say(error.what());
  return loopscope::kFailure;
}
