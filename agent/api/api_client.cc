#include "agent/api/api_client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "agent/api/grpc_log.h"
#include "agent/api/socket_url.h"
#include "agent/core/names.h"
#include "loopscope/v1/service.grpc.pb.h"

namespace loopscope {

using Stub = v1::LoopscopeService::Stub;
template <class Request, class Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

struct ApiClient::Connection {
  explicit Connection(const std::filesystem::path& agents) : folder(agents), url(agents / kApiSocket) {}

  std::filesystem::path folder;
  SocketUrl url;
  std::unique_ptr<Stub> stub;
  grpc::ClientContext stream_context;
  std::atomic<bool> is_cancelled = false;

  template <class Request, class Response>
  grpc::Status attempt(Method<Request, Response> method, const Request& request, Response& response) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds{5});
    return ((*stub).*method)(&context, request, &response);
  }

  template <class Request, class Response>
  Response call(Method<Request, Response> method, const Request& request) const {
    Response response;
    const grpc::Status status = attempt(method, request, response);
    // Listing loops needs no disk, and every other call does.
    if (v1::ListLoopsResponse loops; status.error_code() == grpc::DEADLINE_EXCEEDED &&
                                     !std::is_same_v<Request, v1::ListLoopsRequest> &&
                                     attempt(&Stub::ListLoops, v1::ListLoopsRequest(), loops).ok()) {
      throw std::runtime_error("the agent in " + folder.string() +
                               " is running, but its store's disk is slow to answer; try again, or read its log");
    }
    check(status);
    return response;
  }

  template <class Response>
  void read(std::unique_ptr<grpc::ClientReader<Response>> reader, const std::function<void(const Response&)>& receive) {
    for (Response response; reader->Read(&response);) receive(response);
    const grpc::Status status = reader->Finish();
    if (!is_cancelled) check(status);
  }

  void check(const grpc::Status& status) const {
    if (status.ok()) return;
    const std::string agent = "the agent in " + folder.string();
    if (status.error_code() == grpc::DEADLINE_EXCEEDED)
      throw std::runtime_error(agent + " does not answer; see whether it is stopped, or restart it");
    if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
      throw std::runtime_error(agent + " has gone away");
    }
    throw std::runtime_error(status.error_message());
  }
};

ApiClient::ApiClient(const std::filesystem::path& folder) : connection_(std::make_unique<Connection>(folder)) {
  capture_grpc_log();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Or a new client would inherit the long wait of an earlier one that found the agent gone.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto channel =
      grpc::CreateCustomChannel(connection_->url.text(), grpc::InsecureChannelCredentials(), arguments);
  connection_->stub = v1::LoopscopeService::NewStub(channel);
}

ApiClient::~ApiClient() = default;

v1::ListLoopsResponse ApiClient::list_loops(const v1::ListLoopsRequest& request) {
  return connection_->call(&Stub::ListLoops, request);
}

v1::ListIncidentsResponse ApiClient::list_incidents(const v1::ListIncidentsRequest& request) {
  return connection_->call(&Stub::ListIncidents, request);
}

v1::Incident ApiClient::get_incident(const std::string& id) {
  v1::GetIncidentRequest request;
  request.set_id(id);
  return connection_->call(&Stub::GetIncident, request);
}

void ApiClient::stream_spans(const v1::StreamSpansRequest& request,
                             const std::function<void(const v1::StreamSpansResponse&)>& receive) {
  connection_->read(connection_->stub->StreamSpans(&connection_->stream_context, request), receive);
}

void ApiClient::stream_stacks(const v1::ListLoopsRequest& request,
                              const std::function<void(const v1::ProfileReport&)>& receive) {
  connection_->read(connection_->stub->StreamStacks(&connection_->stream_context, request), receive);
}

void ApiClient::cancel_stream() {
  connection_->is_cancelled = true;
  connection_->stream_context.TryCancel();
}

}  // namespace loopscope
