#include <fmt/format.h>

#include "agent/api/messages.h"
#include "agent/api/profile_message.h"
#include "agent/cli/moments.h"
#include "agent/cli/output_file.h"
#include "agent/cli/store_source.h"
#include "exporters/html/page.h"
#include "exporters/json/json.h"
#include "exporters/pprof/pprof.h"
#include "exporters/text/busy_page.h"
#include "exporters/text/stacks.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

v1::GetProfileRequest request_for(const ProfileOptions& options) try {
  const Moments moments;
  auto [since, until] = moments.span(options.span.since, options.span.until);
  if (since && until && options.length) throw std::invalid_argument("give only two of --since, --until and --for");
  if (!since && !until && options.length)
    throw std::invalid_argument("--route, --against and --state-dir read the store, so --for needs --since or --until");
  if (since && options.length) until = *since + *options.length;
  if (!since) since = until.value_or(moments.now()) - options.length.value_or(15min);

  v1::GetProfileRequest request;
  request.set_service_name(wording::valid_utf8(options.loops.service_name));
  request.set_loop(wording::valid_utf8(options.loops.loop));
  request.set_route(wording::valid_utf8(options.route));
  request.set_with_stacks(options.folded || !options.html_file.empty() || !options.pprof_file.empty());
  *request.mutable_since() = to_message(*since);
  if (until) *request.mutable_until() = to_message(*until);
  if (options.against.empty()) return request;
  const TimeSpan earlier = moments.earlier_span(options.against, *since);
  *request.mutable_against_since() = to_message(earlier.since.value());
  if (earlier.until) *request.mutable_against_until() = to_message(*earlier.until);
  return request;
} catch (const std::invalid_argument& error) {
  throw BadUsage(error.what());
}

std::string why_empty(const v1::BusyProfile& profile, const ProfileOptions& options) {
  if (!profile.has_first_stored_minute()) return "the store has no profile yet";
  google::protobuf::Timestamp end = profile.last_stored_minute();
  end.set_seconds(end.seconds() + 60);
  const bool is_filtered = !options.route.empty() || !options.loops.service_name.empty() || !options.loops.loop.empty();
  return fmt::format("the store has busy time from {}{}", wording::local_span(profile.first_stored_minute(), end),
                     is_filtered ? "; without --route, --service and --loop you see what matches" : "");
}

}  // namespace

int stored_profile_command(const ProfileOptions& options) {
  const v1::GetProfileRequest request = request_for(options);
  std::optional<OutputFile> html_file;
  std::optional<OutputFile> pprof_file;
  if (!options.html_file.empty()) html_file.emplace(options.html_file);
  if (!options.pprof_file.empty()) pprof_file.emplace(options.pprof_file);
  v1::BusyProfile profile = from_agent_or_store<ProfileDatabase>(
      options.source, [&](ApiClient& agent) { return agent.get_profile(request); },
      [&](ProfileDatabase& store) { return read_profile(store, request); });

  if (html_file) html_file->write(html::page(profile));
  if (pprof_file) pprof_file->write(pprof::file(profile));
  const bool takes_stdout = options.html_file == "-" || options.pprof_file == "-";
  if (takes_stdout || options.folded || options.json)
    say(wording::local_span(profile.start_time(), profile.end_time()));
  if (!options.folded) profile.clear_stacks();
  if (!takes_stdout)
    print(options.json ? json::document(profile) : options.folded ? text::folded(profile) : text::busy_page(profile));
  if (profile.seconds() == 0) say(why_empty(profile, options));
  return 0;
}

}  // namespace loopscope
