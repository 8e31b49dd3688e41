#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "agent/cli/find_agent.h"
#include "agent/ingest/agent_folder.h"
#include "exporters/json/json.h"
#include "exporters/text/phrases.h"
#include "exporters/text/span_line.h"

namespace loopscope {

int tail_command(const TailOptions& options) {
  ApiClient agent(find_agent(options.folder, kApiSocket));
  v1::ListLoopsRequest which;
  which.set_service_name(valid_utf8(options.service_name));
  which.set_loop(valid_utf8(options.loop));
  const auto loops =
      static_cast<std::uint64_t>(std::ranges::count_if(agent.list_loops(which).loops(), &v1::Loop::attached));

  v1::StreamSpansRequest request;
  request.set_service_name(which.service_name());
  request.set_loop(which.loop());
  *request.mutable_min_duration() =
      google::protobuf::util::TimeUtil::NanosecondsToDuration(options.min_duration.count());

  bool is_live = false;
  agent.stream_spans(request, [&](const v1::StreamSpansResponse& response) {
    if (!std::exchange(is_live, true)) {
      say(loops == 0 ? "streaming; no matching loop is attached yet" : "streaming from " + text::count(loops, "loop"));
    }
    if (response.lost_spans() > 0) {
      say(fmt::format("lost {}, which came faster than they could be read",
                      text::count(response.lost_spans(), "span")));
    }
    std::string lines;
    for (const v1::Span& span : response.spans()) lines += options.json ? json::line(span) : text::span_line(span);
    print(lines);
    return true;
  });
  return 0;
}

}  // namespace loopscope
