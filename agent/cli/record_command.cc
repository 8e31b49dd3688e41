#include <fmt/format.h>

#include <atomic>

#include "agent/api/messages.h"
#include "agent/cli/commands.h"
#include "agent/cli/find_agent.h"
#include "agent/cli/output_file.h"
#include "agent/cli/requests.h"
#include "agent/cli/timed_stream.h"
#include "agent/ingest/agent_folder.h"
#include "exporters/perfetto/trace.h"
#include "wording/phrases.h"

namespace loopscope {

int record_command(const RecordOptions& options) {
  const TimedStream timed;
  ApiClient agent(find_agent(options.loops.folder, kApiSocket));
  const v1::ListLoopsResponse attached = agent.list_loops(request_for(options.loops));
  OutputFile file(options.file);
  perfetto::Trace trace(std::time(nullptr));
  std::uint64_t loops = 0;
  std::string beginning = perfetto::Trace::beginning();
  for (const v1::Loop& loop : attached.loops()) {
    if (!loop.attached()) continue;
    beginning += trace.add(loop);
    ++loops;
  }
  file.write(beginning);

  std::atomic<std::uint64_t> spans = 0;
  std::uint64_t lost = 0;
  bool is_live = false;
  const auto write = [&](const v1::StreamSpansResponse& response) {
    if (!std::exchange(is_live, true)) {
      say(fmt::format("recording{}; Ctrl-C stops",
                      loops == 0 ? ", but no matching loop is attached yet" : " " + wording::count(loops, "loop")));
    }
    std::string events;
    for (const v1::Span& span : response.spans()) events += trace.add(span);
    file.write(events);
    spans += static_cast<std::uint64_t>(response.spans_size());
    lost += response.lost_spans();
  };
  const auto [lasted, failure] = timed.run(
      agent, options.length, [&] { agent.stream_spans(request_for(options.loops, options.min_duration), write); },
      [&] { return wording::count(spans, "span"); });

  file.write(trace.ending(to_message(loopcore::now())));
  say(fmt::format("wrote {} from {} to {}; open it at https://ui.perfetto.dev", wording::count(spans, "span"),
                  wording::duration(seconds(lasted)), options.file.string()));
  if (lost > 0) say(fmt::format("lost {}, which came too quickly; raise --min-duration", wording::count(lost, "span")));
  if (failure) std::rethrow_exception(failure);
  return 0;
}

}  // namespace loopscope
