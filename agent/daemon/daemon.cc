#include "agent/daemon/daemon.h"

#include <fmt/format.h>

#include "agent/api/messages.h"
#include "agent/core/future.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

template <class Work>
auto on_reader_thread(Inbox& inbox, Work work) {
  return future_of(std::bind_front(&Inbox::post, &inbox), std::move(work));
}

}  // namespace

Backends Backends::configure(const DiagnosisOptions& options) {
  Backends backends{otlp::configure_from_environment()};
  try {
    if (!options.pyroscope_url.empty()) {
      backends.pyroscope = pprof::pyroscope_at({"--pyroscope-url", options.pyroscope_url},
                                               {"--pyroscope-headers", options.pyroscope_headers});
    }
  } catch (const std::invalid_argument& error) {
    backends.otlp.problems.push_back(fmt::format("{}; profiles are not pushed", error.what()));
  }
  return backends;
}

Daemon::Daemon(const AgentFolder& folder, const DiagnosisOptions& options, const Backends& backends, Outputs outputs)
    : folder_(folder),
      thresholds_(options.thresholds()),
      services_(options.services),
      setting_problems_(backends.otlp.problems),
      outputs_(std::move(outputs)),
      profiles_(options, backends.pyroscope, outputs_.complain) {
  const auto complaints_of = [this](const char* what) { return std::bind_front(outputs_.complain, what); };
  std::ranges::for_each(setting_problems_, complaints_of("bad setting"));
  if (!options.state_folder.empty())
    store_.emplace(options.state_folder, folder.path(), options.retention, complaints_of("store failed"));
  if (!backends.otlp.settings) return;
  const otlp::Exporter::Limits limits{seconds(options.trace_threshold), seconds(options.stall_threshold),
                                      options.trace_rate};
  traces_.emplace(*backends.otlp.settings, limits, complaints_of("export failed"));
}

Daemon::~Daemon() {
  metrics_.clear();
  api_.reset();
  probes_.reset();
  // With the reader thread gone, the fleet is this one's.
  const auto last = fleet_.snapshot(Counting::kByLoop, loopcore::now());
  fleet_.conclude();
  if (!outputs_.listener) return;
  for (LoopSnapshot loop : std::span(last->loops).first(last->attached)) {
    loop.is_last = true;
    events_.push(std::make_shared<const LoopSnapshot>(std::move(loop)));
  }
}

void Daemon::serve_probes() { probes_.emplace(folder_.probe_socket(), thresholds_.tick(), fleet_, inbox_); }

int Daemon::serve_api(const std::optional<TcpListener>& tcp) {
  const auto refused = [this](const Refusal& refusal) { publish(Refused{refusal.reason(), refusal.what()}); };
  const ApiSources sources{span_feed_,
                           stack_feed_,
                           store_.value(),
                           profiles_.store(),
                           std::bind_front(&Daemon::list_loops, this, Counting::kByLoop),
                           refused};
  return api_.emplace(sources, folder_.api_socket(), tcp).tcp_port();
}

std::string Daemon::serve_metrics(const Address& address) try {
  const auto timed = [this](Nanos duration) {
    const std::lock_guard lock(health_mutex_);
    scrape_duration_.observe(duration);
  };
  const auto& server = metrics_.emplace_back(
      address.host, address.port, [this] { return list_loops(Counting::kBySlot, {}); }, timed,
      [this](const char* why) {
        publish(Refused{Refusal::kLimit, why});
      });
  return fmt::format("http://{}/metrics", Address{address.host, server.port()}.text());
} catch (const std::system_error& error) {
  throw std::runtime_error(fmt::format("cannot serve metrics on {}: {}; choose another --metrics-addr", address.text(),
                                       error.code().message()));
}

// ---- From the reader to the outputs

void Daemon::publish(Event event) {
  if (const auto* refused = std::get_if<Refused>(&event)) {
    const std::lock_guard lock(health_mutex_);
    ++refusals_[refused->reason];
    last_refusal_ = {loopcore::now(), refused->why};
  }
  // These come at nearly every tick, and would wake a thread for nothing.
  const auto* seen = std::get_if<SpansSeen>(&event);
  if (seen != nullptr && !outputs_.listener && !is_streaming_ && (!traces_ || seen->spans.empty())) return;
  events_.push(std::move(event));
}

void Daemon::deliver(const Event& event) {
  if (outputs_.listener) outputs_.listener(event);
  if (const auto* seen = std::get_if<SpansSeen>(&event)) {
    span_feed_.add(*seen);
    if (traces_) {
      for (const Span& span : seen->spans) traces_->add(to_message(*seen->loop, span));
    }
  }
  if (const auto* sample = std::get_if<SampleSeen>(&event)) stack_feed_.add(*sample);
  if (const auto* busy = std::get_if<BusySamples>(&event)) profiles_.add(*busy);
  if (const auto* incident = std::get_if<std::shared_ptr<const Incident>>(&event)) deliver(**incident);
  if (outputs_.log == nullptr) return;
  if (const auto* loop = std::get_if<std::shared_ptr<const LoopSnapshot>>(&event)) outputs_.log->add(**loop);
  if (const auto* refused = std::get_if<Refused>(&event)) outputs_.log->add(*refused);
}

void Daemon::deliver(const Incident& incident) {
  v1::Incident message = to_message(incident);
  profiles_.add(incident);
  if (store_) store_->add(message);
  if (outputs_.log != nullptr) outputs_.log->add(incident, message);
  const v1::Timeline timeline = std::move(*message.mutable_timeline());
  const auto span = std::make_shared<const v1::Span>(span_of(incident, std::move(message)));
  span_feed_.add(incident, span);
  if (traces_) traces_->add(*span, timeline);
}

// ---- From clients to the reader

/// It waits, so that a stream is live by the time that its client hears so.
void Daemon::send_wishes() {
  const std::lock_guard lock(wishes_mutex_);
  ClientWishes wishes;
  span_feed_.add_wishes(wishes);
  stack_feed_.add_wishes(wishes);
  is_streaming_ = !wishes.spans.empty();
  on_reader_thread(inbox_, [this, wishes] { fleet_.set_wishes(wishes); }).wait_for(1s);
}

v1::ListLoopsResponse Daemon::list_loops(Counting counting, const LoopFilter& filter) {
  const auto fleet = on_reader_thread(inbox_, [this, counting, asked = loopcore::now()] {
                       return fleet_.snapshot(counting, asked);
                     }).get();
  v1::ListLoopsResponse response;
  for (const LoopSnapshot& snapshot : fleet->loops) {
    if (!filter.matches(*snapshot.loop)) continue;
    v1::Loop& loop = *response.add_loops() = to_message(snapshot);
    if (counting != Counting::kByLoop || !loop.attached()) continue;
    add_gaps(snapshot, loop);
    profiles_.add_recent_work(*snapshot.loop, response);
  }
  events_.catch_up(1s);  // So that the outputs' figures are as new as the loops'.
  describe(*fleet, *response.mutable_agent());
  profiles_.describe(response);
  return response;
}

void Daemon::describe(const FleetSnapshot& fleet, v1::AgentHealth& health) {
  health.set_version(LOOPSCOPE_VERSION);
  health.set_stall_threshold_seconds(seconds(thresholds_.stall));
  health.set_profiles(thresholds_.profiles);
  health.set_processes(static_cast<std::uint32_t>(fleet.processes));
  health.set_loops(static_cast<std::uint32_t>(fleet.attached));
  health.set_stack_samples(fleet.stack_samples);
  health.set_dropped_stack_samples(fleet.dropped_stack_samples);
  health.mutable_left_out()->Add(fleet.left_out.begin(), fleet.left_out.end());
  health.set_pm2_daemon_is_unwatched(fleet.is_pm2_unwatched);
  health.set_thinning(static_cast<std::uint32_t>(std::max(fleet.thinning, 1)));
  *health.mutable_tick_duration() = to_message(fleet.tick_duration);
  for (const std::string& problem : setting_problems_) health.add_setting_problems(wording::valid_utf8(problem));
  span_feed_.describe(health);
  if (store_) store_->describe(health);
  if (traces_) traces_->describe(*health.mutable_otlp());
  health.set_dropped_incidents(health.dropped_incidents() + events_.dropped_incidents());

  const std::lock_guard lock(health_mutex_);
  *health.mutable_scrape_duration() = to_message(scrape_duration_);
  health.mutable_refusals()->insert(refusals_.begin(), refusals_.end());
  if (loopcore::now() - last_refusal_.first < 1min) health.set_recent_refusal(last_refusal_.second);
}

}  // namespace loopscope
