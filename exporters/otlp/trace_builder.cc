#include "exporters/otlp/trace_builder.h"

#include <absl/strings/escaping.h>
#include <google/protobuf/util/time_util.h>

#include <map>
#include <random>
#include <set>

#include "wording/phrases.h"

namespace loopscope::otlp {
namespace {

using google::protobuf::util::TimeUtil;

/// Tempo cuts a longer string, even inside a character.
constexpr std::size_t kLongestText = 2048;
constexpr std::uint32_t kInternal = 1;
constexpr std::uint32_t kError = 2;

template <class Holder>
void set_text(Holder& holder, const std::string& key, const std::string& text) {
  if (text.empty()) return;
  std::size_t size = std::min(text.size(), kLongestText);
  while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80U) --size;
  Attribute& attribute = *holder.add_attributes();
  attribute.set_key(key);
  attribute.mutable_value()->set_text(text.substr(0, size));
}

template <class Holder>
Attribute::Value& add_value(Holder& holder, const char* key) {
  Attribute& attribute = *holder.add_attributes();
  attribute.set_key(key);
  return *attribute.mutable_value();
}

template <class Place>
void set_code(Span& span, const Place& place) {
  set_text(span, "code.function.name", place.function());
  set_text(span, "code.file.path", place.file());
  if (place.line() != 0) add_value(span, "code.line.number").set_integer(place.line());
}

/// Never all zeros, which Tempo refuses.
std::string id_from(std::mt19937_64& random, std::size_t size) {
  std::string id(size, '\0');
  for (char& byte : id) byte = static_cast<char>(1 + random() % 255);
  return id;
}

std::int64_t nanos(double seconds) { return static_cast<std::int64_t>(seconds * 1e9); }

class Builder {
 public:
  explicit Builder(const v1::Span& root)
      : random_(std::random_device{}() ^ std::uint64_t{std::random_device{}()} << 32U) {
    // An incident's first report and its last share a trace, unless they are too far apart for Tempo.
    const v1::Incident* incident = wording::incident_of(root);
    if (incident != nullptr && root.duration_seconds() < kLongestSpan.count()) {
      std::seed_seq seed(incident->id().begin(), incident->id().end());
      std::mt19937_64 of_incident(seed);
      trace_id_ = id_from(of_incident, 16);
    } else {
      trace_id_ = id_from(random_, 16);
    }
    earliest_ = TimeUtil::TimestampToNanoseconds(root.start_time()) + nanos(root.duration_seconds()) -
                nanos(kLongestSpan.count());
  }

  Span& add(const v1::Span& from, const std::string& name, const Span* parent) {
    Span& span = *trace.mutable_scope_spans()->add_spans();
    span.set_trace_id(trace_id_);
    span.set_span_id(id_from(random_, 8));
    if (parent != nullptr) span.set_parent_span_id(parent->span_id());
    span.set_name(name);
    span.set_kind(kInternal);
    const std::int64_t start = TimeUtil::TimestampToNanoseconds(from.start_time());
    span.set_start_unix_nanos(static_cast<std::uint64_t>(std::max(start, earliest_)));
    span.set_end_unix_nanos(static_cast<std::uint64_t>(std::max(start + nanos(from.duration_seconds()), earliest_)));
    // These two have the values of the metrics' labels, so that a panel can lead to its traces.
    set_text(span, "loopscope.process", std::to_string(from.process()));
    set_text(span, "loopscope.loop", from.loop());
    set_text(span, "loopscope.kind", from.kind());
    set_text(span, "loopscope.phase", from.phase());
    add_value(span, "loopscope.duration_seconds").set_real(from.duration_seconds());
    if (from.has_callbacks()) add_value(span, "loopscope.callbacks").set_integer(from.callbacks());
    return span;
  }

  Trace trace;

 private:
  std::mt19937_64 random_;
  std::string trace_id_;
  std::int64_t earliest_;
};

void describe_incident(Span& span, const v1::Incident& incident) {
  set_text(span, "loopscope.incident.id", incident.id());
  set_text(span, "loopscope.state", incident.state());
  set_text(span, "loopscope.cause", incident.cause());
  set_text(span, "loopscope.summary", incident.summary());
  set_text(span, "loopscope.advice", incident.advice());
  set_text(span, "loopscope.system_call", incident.evidence().system_call());
  set_code(span, incident.culprit());
  if (incident.culprit().line_is_definition()) set_text(span, "loopscope.line_is_definition", "true");
  std::string stack;
  for (const std::string& frame : wording::top_frames(incident, 20)) stack += "at " + frame + '\n';
  set_text(span, "code.stacktrace", stack);
  const v1::Evidence& evidence = incident.evidence();
  if (!evidence.jobs().empty()) {
    set_text(span, "loopscope.job.kind", evidence.jobs(0).kind());
    add_value(span, "loopscope.job.longest_wait_seconds").set_real(evidence.longest_wait_seconds());
  }
  if (evidence.heap().has_live_bytes() && evidence.heap().has_live_limit_bytes()) {
    add_value(span, "loopscope.heap.live_bytes").set_integer(static_cast<std::int64_t>(evidence.heap().live_bytes()));
    add_value(span, "loopscope.heap.live_limit_bytes")
        .set_integer(static_cast<std::int64_t>(evidence.heap().live_limit_bytes()));
  }
  set_text(span, "loopscope.signal", incident.ending().signal());
  if (!wording::is_plain_startup(incident)) span.mutable_status()->set_code(kError);

  const v1::Request& request = incident.request();
  set_text(span, "http.request.method", request.method());
  set_text(span, "url.path", request.path());
  set_text(span, "http.route", request.route());
  if (request.traceparent().size() != 55) return;
  Span::Link link;
  link.set_trace_id(absl::HexStringToBytes(request.traceparent().substr(3, 32)));
  link.set_span_id(absl::HexStringToBytes(request.traceparent().substr(36, 16)));
  const auto is_valid = [](const std::string& id) { return id.find_first_not_of('\0') != std::string::npos; };
  if (is_valid(link.trace_id()) && is_valid(link.span_id())) *span.add_links() = link;
}

void describe_timer(Span& span, const v1::Timer& timer) {
  add_value(span, "loopscope.timer.lateness_seconds").set_real(timer.lateness_seconds());
  if (timer.has_delay_seconds()) add_value(span, "loopscope.timer.delay_seconds").set_real(timer.delay_seconds());
  set_text(span, "loopscope.summary", timer.summary());
  set_code(span, timer.callback());
  if (!timer.has_delayed_by()) return;
  set_text(span, "loopscope.delayed_by.kind", timer.delayed_by().kind());
  set_text(span, "loopscope.delayed_by.phase", timer.delayed_by().phase());
  set_text(span, "loopscope.delayed_by.function", timer.delayed_by().function());
  add_value(span, "loopscope.delayed_by.duration_seconds").set_real(timer.delayed_by().duration_seconds());
}

void describe_resource(Trace::Resource& resource, const v1::Span& root, const Pairs& more) {
  // The agent's own service.name must not rename the services that it watches.
  std::set<std::string> taken{"service.name", "process.pid"};
  set_text(resource, "service.name", root.service_name());
  add_value(resource, "process.pid").set_integer(root.pid());
  Pairs rest{{"service.version", root.service_version()}};
  for (const auto& [key, value] : std::map(root.resource().begin(), root.resource().end()))
    rest.emplace_back(key, value);
  rest.insert(rest.end(), more.begin(), more.end());
  rest.emplace_back("host.name", root.host());
  for (const auto& [key, value] : rest) {
    if (!value.empty() && taken.insert(key).second) set_text(resource, key, value);
  }
}

}  // namespace

Trace build_trace(const TraceParts& parts, const Pairs& resource_attributes) {
  const v1::Incident* incident = wording::incident_of(parts.root);
  Builder builder(parts.root);
  const bool is_open = incident != nullptr && incident->state() == "open";
  Span& root = builder.add(parts.root, parts.root.kind() + (is_open ? " (open)" : ""), nullptr);
  if (incident != nullptr) describe_incident(root, *incident);
  const std::string cause = incident != nullptr ? incident->cause() : "";

  std::vector<const Span*> phases;
  phases.reserve(parts.phases.size());
  for (const v1::Span& phase : parts.phases) phases.push_back(&builder.add(phase, phase.phase(), &root));
  for (const v1::Span& callback : parts.callbacks) {
    const auto middle = static_cast<std::uint64_t>(TimeUtil::TimestampToNanoseconds(callback.start_time()) +
                                                   nanos(callback.duration_seconds() / 2));
    const auto phase = std::ranges::find_if(phases, [&](const Span* span) {
      return span->start_unix_nanos() <= middle && middle <= span->end_unix_nanos();
    });
    Span& span = builder.add(callback, callback.kind(), phase == phases.end() ? &root : *phase);
    // Whatever was running when the process was starved, stopped or out of memory is not at fault.
    if (cause != "cpu_starved" && cause != "suspended" && cause != "out_of_memory") set_code(span, callback.callback());
  }
  for (const v1::Span& timer : parts.timers) describe_timer(builder.add(timer, "late timer", &root), timer.timer());

  describe_resource(*builder.trace.mutable_resource(), parts.root, resource_attributes);
  builder.trace.mutable_scope_spans()->mutable_scope()->set_name("loopscope");
  builder.trace.mutable_scope_spans()->mutable_scope()->set_version(LOOPSCOPE_VERSION);
  return std::move(builder.trace);
}

}  // namespace loopscope::otlp
