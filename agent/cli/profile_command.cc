#include <fmt/format.h>

#include <atomic>
#include <map>

#include "agent/api/api_client.h"
#include "agent/api/messages.h"
#include "agent/cli/commands.h"
#include "agent/cli/output_file.h"
#include "agent/cli/timed_stream.h"
#include "agent/profile/blame.h"
#include "agent/profile/stack_table.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/pprof/pprof.h"
#include "exporters/text/loop_table.h"
#include "exporters/text/stacks.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

Nanos nanos(double seconds) { return std::chrono::round<Nanos>(std::chrono::duration<double>(seconds)); }

/// One loop's samples so far.
class GrowingProfile {
 public:
  void add(const v1::Profile& news) {
    whole_.set_service_name(news.service_name());
    whole_.set_process(news.process());
    whole_.set_loop(news.loop());
    whole_.set_samples(whole_.samples() + news.samples());
    whole_.set_seconds(whole_.seconds() + news.seconds());
    for (const v1::Stack& stack : news.stacks())
      tally_.add({{}, table_.intern(from_message(stack)), nanos(stack.seconds())});
  }

  [[nodiscard]] v1::Profile finish(Nanos lasted, std::optional<double> utilization) const {
    v1::Profile profile = whole_;
    std::uint32_t with_stack = 0;
    double their_seconds = 0;
    for (const WeightedStack& stack : tally_.stacks()) {
      *profile.add_stacks() = to_message(stack);
      with_stack += stack.samples;
      their_seconds += seconds(stack.weight);
    }
    // The first stack may answer a request from before the profile.
    profile.set_samples(std::max(profile.samples(), with_stack));
    profile.set_seconds(std::max(profile.seconds(), their_seconds));
    profile.set_duration_seconds(seconds(lasted));
    if (utilization) profile.set_utilization(*utilization);
    StackTally with_all = tally_;
    with_all.add({.weight = nanos(profile.seconds() - their_seconds)});
    if (const auto culprit = common_frame(with_all, false); culprit && profile.samples() >= kLeastToBlame) {
      *profile.mutable_culprit() = to_message(*culprit);
    }
    profile.set_summary(text::summary(profile));
    return profile;
  }

 private:
  static constexpr std::size_t kMostStacks = 8192;
  static constexpr std::uint32_t kLeastToBlame = 10;

  v1::Profile whole_;
  StackTable table_;
  StackTally tally_{kMostStacks};
};

/// Empty unless one loop had that label throughout.
std::optional<double> utilization_between(const std::vector<v1::Loop>& before, const std::vector<v1::Loop>& after,
                                          const std::string& label) {
  const auto first = std::ranges::find(before, label, &wording::loop_label<v1::Loop>);
  const auto last = std::ranges::find(after, label, &wording::loop_label<v1::Loop>);
  if (first == before.end() || last == after.end() || !text::is_same_loop(*first, *last)) return std::nullopt;
  return text::utilization_between(*first, *last);
}

v1::BusyProfile as_busy_profile(const v1::ProfileReport& report, Nanos lasted) {
  v1::BusyProfile busy;
  *busy.mutable_start_time() = to_message(loopcore::now() - lasted);
  *busy.mutable_end_time() = to_message(loopcore::now());
  for (const v1::Profile& profile : report.profiles()) {
    v1::LabelledStacks& stacks = *busy.add_stacks();
    stacks.set_service_name(profile.service_name());
    stacks.set_process(profile.process());
    stacks.set_loop(profile.loop());
    *stacks.mutable_stacks() = profile.stacks();
    if (const double rest = text::without_stack(profile); rest >= 0.001) stacks.add_stacks()->set_seconds(rest);
  }
  return busy;
}

}  // namespace

int profile_command(const ProfileOptions& options) {
  if (!(options.span.since + options.span.until + options.against + options.route).empty() ||
      options.source.has_state_flag)
    return stored_profile_command(options);
  const Nanos length = options.length.value_or(10s);
  const TimedStream timed;
  ApiClient agent(find_agent(options.source.folder, kApiSocket));
  const std::vector<v1::Loop> before = agent.attached_loops(options.loops);
  if (before.empty()) throw std::runtime_error("no matching loop is attached; `loopscope status` lists those that are");
  std::optional<OutputFile> html_file;
  if (!options.html_file.empty()) html_file.emplace(options.html_file);
  std::optional<OutputFile> pprof_file;
  if (!options.pprof_file.empty()) pprof_file.emplace(options.pprof_file);

  say(fmt::format("sampling {} for {}; Ctrl-C stops sooner", wording::count(before.size(), "loop"),
                  wording::duration(seconds(length))));
  std::map<std::string, GrowingProfile> profiles;
  std::atomic<std::uint64_t> samples = 0;
  const auto gather = [&](const v1::ProfileReport& news) {
    for (const v1::Profile& profile : news.profiles()) {
      profiles[wording::loop_label(profile)].add(profile);
      samples += profile.samples();
    }
  };
  const auto [lasted, failure] = timed.run(
      length, [&](const std::stop_token& stop) { agent.stream_stacks(options.loops, gather, stop); },
      [&] { return wording::count(samples, "sample"); });
  if (failure && profiles.empty()) std::rethrow_exception(failure);

  const auto after = failure ? std::vector<v1::Loop>{} : agent.attached_loops(options.loops);
  v1::ProfileReport report;
  for (const auto& [label, profile] : profiles) {
    *report.add_profiles() = profile.finish(lasted, utilization_between(before, after, label));
  }
  std::ranges::stable_sort(*report.mutable_profiles(), std::greater{}, &v1::Profile::samples);
  if (profiles.empty()) say("no sample found a loop busy");

  if (html_file) html_file->write(html::page(report));
  if (pprof_file) pprof_file->write(pprof::file(as_busy_profile(report, lasted)));
  if (options.html_file != "-" && options.pprof_file != "-") {
    print(options.json ? json::document(report) : options.folded ? text::folded(report) : text::profile_page(report));
  }
  if (failure) std::rethrow_exception(failure);
  return 0;
}

}  // namespace loopscope
