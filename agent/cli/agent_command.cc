#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <csignal>

#include "agent/cli/commands.h"
#include "agent/daemon/daemon.h"

namespace loopscope {
namespace {

/// Each watched process takes four descriptors, and the usual soft limit is 1024.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::optional<TcpListener> tcp_listener(const AgentOptions& options) {
  const std::array files{&options.grpc_certificate, &options.grpc_key, &options.grpc_client_authority};
  const bool has_none = std::ranges::all_of(files, &std::string::empty);
  if (has_none && !options.grpc_address) return std::nullopt;
  if (has_none && is_loopback(*options.grpc_address)) return TcpListener{options.grpc_address->text()};
  if (!options.grpc_address || std::ranges::any_of(files, &std::string::empty)) {
    throw std::runtime_error(
        "stacks are sensitive, so gRPC beyond loopback needs TLS and client authentication: give all of --grpc-addr, "
        "--grpc-tls-cert, --grpc-tls-key and --grpc-client-ca");
  }
  return TcpListener{options.grpc_address->text(), otlp::read_pem_file("--grpc-tls-cert", options.grpc_certificate),
                     otlp::read_pem_file("--grpc-tls-key", options.grpc_key),
                     otlp::read_pem_file("--grpc-client-ca", options.grpc_client_authority)};
}

}  // namespace

int agent_command(const AgentOptions& options) {
  const std::optional<TcpListener> tcp = tcp_listener(options);
  const Backends backends = Backends::configure(options.diagnosis);
  // A large source map or scrape then goes back to the system when it is freed.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // Blocked before any thread starts, so that only sigwait below takes them.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  raise_descriptor_limit();

  const AgentFolder folder(options.folder.empty() ? std::filesystem::path(segment::user_folder()) : options.folder);
  AgentLog log(options.logs_json);
  DiagnosisOptions diagnosis = options.diagnosis;
  if (diagnosis.state_folder.empty()) diagnosis.state_folder = default_state_folder();
  Daemon daemon(folder, diagnosis, backends,
                {[&log](const char* what, const std::string& why) {
                   log.warn(what, {{"why", why}});
                 },
                 &log});
  daemon.serve_probes();
  const int grpc_port = daemon.serve_api(tcp);
  // Last, so that /readyz answers only once everything else does.
  std::vector<std::string> urls;
  urls.reserve(options.metrics_addresses.size());
  for (const Address& address : options.metrics_addresses) urls.push_back(daemon.serve_metrics(address));
  log.info("agent ready",
           {{"dir", folder.path()},
            {"state_dir", diagnosis.state_folder},
            {"otlp", backends.otlp.settings ? backends.otlp.settings->shown_endpoint : ""},
            {"pyroscope", backends.pyroscope ? backends.pyroscope->shown_endpoint : ""},
            {"metrics", fmt::to_string(fmt::join(urls, ","))},
            {"grpc", options.grpc_address ? Address{options.grpc_address->host, grpc_port}.text() : ""}});

  int signal = 0;
  sigwait(&stop, &signal);
  // A disk that hangs must not keep the agent. Whatever it has told a client of is in the store already.
  run_detached([] {
    std::this_thread::sleep_for(std::chrono::seconds{15});
    _exit(kFailure);
  });
  return 0;
}

}  // namespace loopscope
