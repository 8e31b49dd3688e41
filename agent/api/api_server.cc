#include "agent/api/api_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include "agent/api/grpc_log.h"
#include "agent/api/socket_url.h"
#include "loopscope/v1/service.grpc.pb.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

constexpr int kLargestRequest = 64 * 1024;

std::shared_ptr<grpc::ServerCredentials> credentials_of(const TcpListener& tcp) {
  if (tcp.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = tcp.client_authority;
  tls.pem_key_cert_pairs.push_back({tcp.key, tcp.certificate});
  return grpc::SslServerCredentials(tls);
}

class Service final : public v1::LoopscopeService::Service {
 public:
  Service(Fleet& fleet, IncidentStore& store) : fleet_(fleet), store_(store) {}

  grpc::Status ListLoops(grpc::ServerContext* /*context*/, const v1::ListLoopsRequest* request,
                         v1::ListLoopsResponse* response) override {
    *response = fleet_.list_loops(*request);
    return grpc::Status::OK;
  }

  // Each stream has a thread of its own, so a write that waits for its client holds up no other.
  grpc::Status StreamSpans(grpc::ServerContext* context, const v1::StreamSpansRequest* request,
                           grpc::ServerWriter<v1::StreamSpansResponse>* writer) override {
    if (request->min_duration().seconds() < 0 || request->min_duration().nanos() < 0) {
      return {grpc::INVALID_ARGUMENT, "min_duration is negative"};
    }
    try {
      SpanFeed::Subscription subscription(fleet_.feed(), *request);
      fleet_.refresh();  // Tells the probes what is now wanted, before the client hears that its stream is live.
      for (bool connected = writer->Write({}); connected && !context->IsCancelled();) {
        if (const auto response = subscription.next(250ms)) connected = writer->Write(*response);
      }
      return grpc::Status::CANCELLED;
    } catch (const Refusal& refusal) {
      return refuse(refusal);
    }
  }

  grpc::Status StreamStacks(grpc::ServerContext* context, const v1::ListLoopsRequest* request,
                            grpc::ServerWriter<v1::ProfileReport>* writer) override try {
    StackFeed::Subscription subscription(fleet_.stack_feed(), *request);
    for (bool connected = writer->Write({}); connected && !context->IsCancelled();) {
      std::this_thread::sleep_for(50ms);
      if (const v1::ProfileReport news = subscription.take(); !news.profiles().empty()) connected = writer->Write(news);
    }
    return grpc::Status::CANCELLED;
  } catch (const Refusal& refusal) {
    return refuse(refusal);
  }

  grpc::Status ListIncidents(grpc::ServerContext* /*context*/, const v1::ListIncidentsRequest* request,
                             v1::ListIncidentsResponse* response) override {
    return from_store([&](IncidentDatabase& database) { *response = database.list(*request); });
  }

  grpc::Status GetIncident(grpc::ServerContext* /*context*/, const v1::GetIncidentRequest* request,
                           v1::Incident* response) override {
    return from_store([&](IncidentDatabase& database) { *response = database.get(request->id()); });
  }

  // The store is the queue: a slow client skips to each incident's latest state.
  grpc::Status WatchIncidents(grpc::ServerContext* context, const v1::WatchIncidentsRequest* request,
                              grpc::ServerWriter<v1::ListIncidentsResponse>* writer) override {
    const std::shared_ptr<const int> place = watchers_;
    if (place.use_count() > static_cast<long>(SpanFeed::kMostClients) + 1) {
      return refuse(
          {Refusal::kLimit, std::to_string(SpanFeed::kMostClients) + " clients are watching incidents already"});
    }
    std::int64_t revision = -1;
    std::uint64_t writes_seen = 0;
    for (bool is_first = true; !context->IsCancelled(); is_first = false) {
      if (!is_first && !store_.wait_for_writes(writes_seen, 250ms)) continue;
      v1::ListIncidentsResponse changed;
      grpc::Status status = from_store(
          [&](IncidentDatabase& database) { changed = database.changed_since(revision, request->service_name()); });
      if (!status.ok()) return status;
      if ((is_first || !changed.incidents().empty()) && !writer->Write(changed)) break;
    }
    return grpc::Status::CANCELLED;
  }

 private:
  grpc::Status refuse(const Refusal& refusal) {
    fleet_.refused(refusal, std::nullopt);
    return {grpc::RESOURCE_EXHAUSTED, refusal.what()};
  }

  template <class Read>
  grpc::Status from_store(Read read) try {
    store_.read(read);
    return grpc::Status::OK;
  } catch (const std::out_of_range& error) {
    return {grpc::NOT_FOUND, error.what()};
  } catch (const std::invalid_argument& error) {
    return {grpc::INVALID_ARGUMENT, error.what()};
  } catch (const std::exception& error) {
    return {grpc::INTERNAL, error.what()};
  }

  Fleet& fleet_;
  IncidentStore& store_;
  std::shared_ptr<const int> watchers_ = std::make_shared<const int>();  ///< Each holds a copy.
};

}  // namespace

struct ApiServer::Running {
  Running(Fleet& fleet, IncidentStore& store, const std::filesystem::path& socket)
      : url(socket), service(fleet, store) {}
  SocketUrl url;
  Service service;
  std::unique_ptr<grpc::Server> server;
};

ApiServer::ApiServer(Fleet& fleet, IncidentStore& store, const std::filesystem::path& socket,
                     const std::optional<TcpListener>& tcp)
    : running_(std::make_unique<Running>(fleet, store, socket)) {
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
