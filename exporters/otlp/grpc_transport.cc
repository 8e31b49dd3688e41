#include "exporters/otlp/grpc_transport.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <array>
#include <future>

#include "otlp/trace.pb.h"

namespace loopscope::otlp {
namespace {

using namespace std::chrono_literals;
using delivery::Outcome;
using delivery::Transport;

constexpr const char* kMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

constexpr std::array kCodeNames{
    "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
    "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
    "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
    "DATA_LOSS", "UNAUTHENTICATED"};

std::shared_ptr<grpc::Channel> channel_to(const Settings& settings) {
  grpc::ChannelArguments arguments;
  arguments.SetUserAgentPrefix("loopscope/" LOOPSCOPE_VERSION);
  // gRPC's own back-off reaches two minutes, on top of the exporter's.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  if (settings.uses_gzip) arguments.SetCompressionAlgorithm(GRPC_COMPRESS_GZIP);
  return grpc::CreateCustomChannel(
      settings.endpoint,
      settings.uses_tls
          ? grpc::SslCredentials({settings.trusted_certificates, settings.client_key, settings.client_certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

std::optional<std::chrono::milliseconds> retry_delay(const grpc::Status& status) {
  ErrorDetails details;
  details.ParseFromString(status.error_details());
  for (const auto& detail : details.details()) {
    if (RetryInfo info; detail.type_url().ends_with("/google.rpc.RetryInfo") && info.ParseFromString(detail.value())) {
      return std::chrono::seconds{std::clamp<std::int64_t>(info.delay().seconds(), 0, 86'400)} +
             std::chrono::milliseconds{info.delay().nanos() / 1'000'000};
    }
  }
  return std::nullopt;
}

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(const Settings& settings) : settings_(settings), stub_(channel_to(settings)) {}

  Outcome send(const std::string& request, const std::function<bool()>& should_give_up) override {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + settings_.timeout);
    for (const auto& [name, value] : settings_.headers) context.AddMetadata(name, value);
    Outcome outcome;
    const auto done = std::make_shared<std::promise<grpc::Status>>();
    std::future<grpc::Status> result = done->get_future();
    const grpc::Slice bytes(request);
    const grpc::ByteBuffer body(&bytes, 1);
    grpc::ByteBuffer response;
    stub_.UnaryCall(&context, kMethod, {}, &body, &response,
                    [done](const grpc::Status& status) { done->set_value(status); });
    while (result.wait_for(100ms) != std::future_status::ready) {
      if (should_give_up()) context.TryCancel();
    }
    const grpc::Status status = result.get();
    if (grpc::Slice whole; response.DumpToSingleSlice(&whole).ok()) outcome.response.assign(whole.begin(), whole.end());
    if (status.ok()) return outcome;

    outcome.problem =
        std::string("gRPC status ") + kCodeNames[static_cast<std::size_t>(status.error_code()) % kCodeNames.size()];
    outcome.retry_after = retry_delay(status);
    for (const auto code : {grpc::CANCELLED, grpc::DEADLINE_EXCEEDED, grpc::ABORTED, grpc::OUT_OF_RANGE,
                            grpc::UNAVAILABLE, grpc::DATA_LOSS}) {
      outcome.is_retryable |= status.error_code() == code;
    }
    outcome.is_retryable |= status.error_code() == grpc::RESOURCE_EXHAUSTED && outcome.retry_after;
    return outcome;
  }

 private:
  Settings settings_;
  grpc::GenericStub stub_;
};

}  // namespace

std::unique_ptr<Transport> grpc_transport(const Settings& settings) {
  return std::make_unique<GrpcTransport>(settings);
}

}  // namespace loopscope::otlp
