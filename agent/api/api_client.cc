#include "agent/api/api_client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "agent/api/grpc_log.h"
#include "agent/ingest/agent_folder.h"
#include "loopscope/v1/service.grpc.pb.h"

namespace loopscope {

using Stub = v1::LoopscopeService::Stub;

struct ApiClient::Connection {
  std::filesystem::path folder;
  std::unique_ptr<Stub> stub;

  template <class Request, class Response>
  Response call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds{5});
    Response response;
    check(((*stub).*method)(&context, request, &response));
    return response;
  }

  void check(const grpc::Status& status) const {
    if (status.ok()) return;
    const std::string agent = "the agent in " + folder.string();
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) throw std::runtime_error(agent + " does not answer");
    if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
      throw std::runtime_error(agent + " has gone away");
    }
    throw std::runtime_error(status.error_message());
  }
};

ApiClient::ApiClient(const std::filesystem::path& folder) {
  capture_grpc_log();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  const auto channel = grpc::CreateCustomChannel("unix:" + (folder / kApiSocket).string(),
                                                 grpc::InsecureChannelCredentials(), arguments);
  connection_ = std::make_unique<Connection>(Connection{folder, v1::LoopscopeService::NewStub(channel)});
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
                             const std::function<bool(const v1::StreamSpansResponse&)>& receive) {
  grpc::ClientContext context;
  const auto reader = connection_->stub->StreamSpans(&context, request);
  for (v1::StreamSpansResponse response; reader->Read(&response);) {
    if (!receive(response)) return context.TryCancel();
  }
  connection_->check(reader->Finish());
}

}  // namespace loopscope
