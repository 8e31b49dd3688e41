#include "agent/api/api_client.h"

#include <google/protobuf/util/time_util.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "agent/api/grpc_log.h"
#include "agent/api/socket_url.h"
#include "agent/core/names.h"
#include "loopscope/v1/service.grpc.pb.h"
#include "wording/wording.h"

namespace loopscope {

using Stub = v1::LoopscopeService::Stub;
template <class Request, class Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

template <class Request = v1::ListLoopsRequest>
static Request request_for(const LoopFilter& which) {
  Request request;
  request.set_service_name(wording::valid_utf8(which.service_name));
  request.set_loop(wording::valid_utf8(which.loop));
  return request;
}

struct ApiClient::Connection {
  explicit Connection(const std::filesystem::path& folder)
      : agent("the agent in " + folder.string()), url(folder / kApiSocket) {
    capture_grpc_log();
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    // Or a new client would inherit the long wait of an earlier one that found the agent gone.
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    stub = std::make_unique<Stub>(grpc::CreateCustomChannel(url.text(), grpc::InsecureChannelCredentials(), arguments));
  }

  std::string agent;  ///< As messages name it.
  SocketUrl url;
  std::unique_ptr<Stub> stub;

  template <class Request, class Response>
  grpc::Status attempt(Method<Request, Response> method, const Request& request, Response& response) const {
    grpc::ClientContext context;
    // Weeks of a profile take a while to add up.
    context.set_deadline(std::chrono::system_clock::now() +
                         (std::is_same_v<Request, v1::GetProfileRequest> ? 60s : 5s));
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
      throw std::runtime_error(agent +
                               " is running, but its store's disk is slow to answer; try again, or read its log");
    }
    check(status);
    return response;
  }

  template <class Open, class Request, class Response>
  void stream(Open open, const Request& request, const std::function<void(const Response&)>& receive,
              std::stop_token stop) const {
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
    const auto reader = ((*stub).*open)(&context, request);
    for (Response response; reader->Read(&response);) receive(response);
    const grpc::Status status = reader->Finish();
    if (!stop.stop_requested()) check(status);
  }

  void check(const grpc::Status& status) const {
    if (status.ok()) return;
    if (status.error_code() == grpc::DEADLINE_EXCEEDED)
      throw std::runtime_error(agent + " does not answer; see whether it is stopped, or restart it");
    if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
      throw std::runtime_error(agent + " has gone away");
    }
    throw std::runtime_error(status.error_message());
  }
};

ApiClient::ApiClient(const std::filesystem::path& folder) : connection_(std::make_shared<Connection>(folder)) {}

v1::ListLoopsResponse ApiClient::list_loops(const LoopFilter& which) {
  return connection_->call(&Stub::ListLoops, request_for(which));
}

std::vector<v1::Loop> ApiClient::attached_loops(const LoopFilter& which) {
  std::vector<v1::Loop> loops;
  std::ranges::copy_if(list_loops(which).loops(), std::back_inserter(loops), &v1::Loop::attached);
  return loops;
}

v1::ListIncidentsResponse ApiClient::list_incidents(const v1::ListIncidentsRequest& request) {
  return connection_->call(&Stub::ListIncidents, request);
}

v1::BusyProfile ApiClient::get_profile(const v1::GetProfileRequest& request) {
  return connection_->call(&Stub::GetProfile, request);
}

v1::Incident ApiClient::get_incident(const std::string& id) {
  v1::GetIncidentRequest request;
  request.set_id(id);
  return connection_->call(&Stub::GetIncident, request);
}

void ApiClient::stream_spans(const LoopFilter& which, Nanos min_duration,
                             const std::function<void(const v1::StreamSpansResponse&)>& receive, std::stop_token stop) {
  auto request = request_for<v1::StreamSpansRequest>(which);
  *request.mutable_min_duration() = google::protobuf::util::TimeUtil::NanosecondsToDuration(min_duration.count());
  connection_->stream(&Stub::StreamSpans, request, receive, std::move(stop));
}

void ApiClient::stream_stacks(const LoopFilter& which, const std::function<void(const v1::ProfileReport&)>& receive,
                              std::stop_token stop) {
  connection_->stream(&Stub::StreamStacks, request_for(which), receive, std::move(stop));
}

}  // namespace loopscope
