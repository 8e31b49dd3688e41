#include <fmt/format.h>

#include "agent/api/api_client.h"
#include "agent/cli/commands.h"
#include "exporters/json/json.h"
#include "exporters/text/span_line.h"
#include "wording/phrases.h"

namespace loopscope {

int tail_command(const TailOptions& options) {
  ApiClient agent(find_agent(options.loops.folder, kApiSocket));
  const std::size_t loops = agent.attached_loops(options.loops).size();

  bool is_live = false;
  agent.stream_spans(options.loops, options.min_duration, [&](const v1::StreamSpansResponse& response) {
    if (!std::exchange(is_live, true)) {
      say(loops == 0 ? "streaming; no matching loop is attached yet"
                     : "streaming from " + wording::count(loops, "loop"));
    }
    if (response.lost_spans() > 0) {
      say(fmt::format("lost {}, which came faster than they could be read",
                      wording::count(response.lost_spans(), "span")));
    }
    std::string lines;
    for (const v1::Span& span : response.spans()) lines += options.json ? json::line(span) : text::span_line(span);
    print(lines);
  });
  return 0;
}

}  // namespace loopscope
