#include "agent/api/api_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <thread>

#include "agent/api/grpc_log.h"
#include "agent/api/profile_message.h"
#include "agent/api/socket_url.h"
#include "loopscope/v1/service.grpc.pb.h"

namespace loopscope {
namespace {

constexpr int kLargestRequest = 64 * 1024;

std::shared_ptr<grpc::ServerCredentials> credentials_of(const TcpListener& tcp) {
  if (tcp.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = tcp.client_authority;
  tls.pem_key_cert_pairs.push_back({tcp.key, tcp.certificate});
  return grpc::SslServerCredentials(tls);
}

Nanos length_of(const google::protobuf::Duration& untrusted) {
  constexpr std::int64_t kMostSeconds = std::chrono::duration_cast<std::chrono::seconds>(kLongestTime).count();
  return bounded(std::chrono::seconds{std::min(untrusted.seconds(), kMostSeconds)} + Nanos{untrusted.nanos()});
}

class Service final : public v1::LoopscopeService::Service {
 public:
  Service(ApiSources sources) : sources_(std::move(sources)) {}

  grpc::Status ListLoops(grpc::ServerContext* /*context*/, const v1::ListLoopsRequest* request,
                         v1::ListLoopsResponse* response) override {
    *response = sources_.list_loops({request->service_name(), request->loop()});
    return grpc::Status::OK;
  }

  // Each stream has a thread of its own, so a write that waits for its client holds up no other.
  grpc::Status StreamSpans(grpc::ServerContext* context, const v1::StreamSpansRequest* request,
                           grpc::ServerWriter<v1::StreamSpansResponse>* writer) override {
    if (request->min_duration().seconds() < 0 || request->min_duration().nanos() < 0) {
      return {grpc::INVALID_ARGUMENT, "min_duration is negative"};
    }
    return answer(grpc::Status::CANCELLED, [&] {
      const auto client =
          sources_.spans.subscribe({request->service_name(), request->loop()}, length_of(request->min_duration()));
      for (bool connected = writer->Write({}); connected && !context->IsCancelled();) {
        if (const auto response = sources_.spans.next(*client, 250ms)) connected = writer->Write(*response);
      }
    });
  }

  grpc::Status StreamStacks(grpc::ServerContext* context, const v1::ListLoopsRequest* request,
                            grpc::ServerWriter<v1::ProfileReport>* writer) override {
    return answer(grpc::Status::CANCELLED, [&] {
      const auto client = sources_.stacks.subscribe({request->service_name(), request->loop()});
      for (bool connected = writer->Write({}); connected && !context->IsCancelled();) {
        std::this_thread::sleep_for(50ms);
        if (const v1::ProfileReport news = sources_.stacks.take(*client); !news.profiles().empty())
          connected = writer->Write(news);
      }
    });
  }

  grpc::Status GetProfile(grpc::ServerContext* /*context*/, const v1::GetProfileRequest* request,
                          v1::BusyProfile* response) override {
    return answer(grpc::Status::OK, [&] {
      *response = sources_.profiles.read([&](ProfileDatabase& database) { return read_profile(database, *request); });
    });
  }

  grpc::Status ListIncidents(grpc::ServerContext* /*context*/, const v1::ListIncidentsRequest* request,
                             v1::ListIncidentsResponse* response) override {
    return answer(grpc::Status::OK, [&] { *response = sources_.store.read(&IncidentDatabase::list, *request); });
  }

  grpc::Status GetIncident(grpc::ServerContext* /*context*/, const v1::GetIncidentRequest* request,
                           v1::Incident* response) override {
    return answer(grpc::Status::OK, [&] { *response = sources_.store.read(&IncidentDatabase::get, request->id()); });
  }

  // The store is the queue: a slow client skips to each incident's latest state.
  grpc::Status WatchIncidents(grpc::ServerContext* context, const v1::WatchIncidentsRequest* request,
                              grpc::ServerWriter<v1::ListIncidentsResponse>* writer) override {
    return answer(grpc::Status::CANCELLED, [&] {
      const Subscription place(watchers_, {});
      std::int64_t revision = -1;
      std::uint64_t writes_seen = 0;
      for (bool is_first = true; !context->IsCancelled(); is_first = false) {
        if (!is_first && !sources_.store.wait_for_writes(writes_seen, 250ms)) continue;
        const auto changed = sources_.store.read(&IncidentDatabase::changed_since, revision, request->service_name());
        if ((is_first || !changed.incidents().empty()) && !writer->Write(changed)) break;
      }
    });
  }

 private:
  /// What `work` throws becomes the call's status.
  grpc::Status answer(const grpc::Status& when_done, const std::function<void()>& work) const try {
    work();
    return when_done;
  } catch (const Refusal& refusal) {
    sources_.refused(refusal);
    return {grpc::RESOURCE_EXHAUSTED, refusal.what()};
  } catch (const std::out_of_range& error) {
    return {grpc::NOT_FOUND, error.what()};
  } catch (const std::invalid_argument& error) {
    return {grpc::INVALID_ARGUMENT, error.what()};
  } catch (const std::exception& error) {
    return {grpc::INTERNAL, error.what()};
  }

  ApiSources sources_;
  Clients<std::monostate> watchers_{SpanFeed::kMostClients, " clients are watching incidents already", [] {}};
};

}  // namespace

struct ApiServer::Running {
  Running(ApiSources sources, const std::filesystem::path& socket) : url(socket), service(std::move(sources)) {}
  SocketUrl url;
  Service service;
  std::unique_ptr<grpc::Server> server;
};

ApiServer::ApiServer(ApiSources sources, const std::filesystem::path& socket, const std::optional<TcpListener>& tcp)
    : running_(std::make_unique<Running>(std::move(sources), socket)) {
  capture_grpc_log();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.RegisterService(&running_->service);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second agent would share a busy port.
  builder.AddListeningPort(running_->url.text(), grpc::InsecureServerCredentials());
  if (tcp) builder.AddListeningPort(tcp->address, credentials_of(*tcp), &tcp_port_);

  // The socket must be private from its first moment, and gRPC binds it itself.
  const mode_t usual_mask = umask(0177);
  running_->server = builder.BuildAndStart();
  umask(usual_mask);
  if (!running_->server) {
    throw std::runtime_error("cannot serve gRPC on " + (tcp ? tcp->address : socket.string()) + ": " +
                             last_grpc_error());
  }
  running_->server->GetHealthCheckService()->SetServingStatus(v1::LoopscopeService::service_full_name(), true);
}

ApiServer::~ApiServer() { running_->server->Shutdown(std::chrono::system_clock::now() + 100ms); }

}  // namespace loopscope
