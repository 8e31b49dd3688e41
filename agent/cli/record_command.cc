#include <fmt/format.h>

#include <atomic>

#include "agent/api/api_client.h"
#include "agent/api/messages.h"
#include "agent/cli/commands.h"
#include "agent/cli/output_file.h"
#include "agent/cli/timed_stream.h"
#include "exporters/perfetto/trace.h"
#include "wording/phrases.h"

namespace loopscope {

int record_command(const RecordOptions& options) {
  const TimedStream timed;
  ApiClient agent(find_agent(options.loops.folder, kApiSocket));
  const std::vector<v1::Loop> loops = agent.attached_loops(options.loops);
  OutputFile file(options.file);
  perfetto::Trace trace(std::time(nullptr));
  std::string beginning = perfetto::Trace::beginning();
  for (const v1::Loop& loop : loops) beginning += trace.add(loop);
  file.write(beginning);

  std::atomic<std::uint64_t> spans = 0;
  std::uint64_t lost = 0;
  bool is_live = false;
  const auto write = [&](const v1::StreamSpansResponse& response) {
    if (!std::exchange(is_live, true)) {
      say(fmt::format("recording{}; Ctrl-C stops", loops.empty() ? ", but no matching loop is attached yet"
                                                                 : " " + wording::count(loops.size(), "loop")));
    }
    std::string events;
    for (const v1::Span& span : response.spans()) events += trace.add(span);
    file.write(events);
    spans += static_cast<std::uint64_t>(response.spans_size());
    lost += response.lost_spans();
  };
  const auto [lasted, failure] = timed.run(
      options.length,
      [&](const std::stop_token& stop) { agent.stream_spans(options.loops, options.min_duration, write, stop); },
      [&] { return wording::count(spans, "span"); });

  file.write(trace.ending(to_message(loopcore::now())));
  say(fmt::format("wrote {} from {} to {}; open it at https://ui.perfetto.dev", wording::count(spans, "span"),
                  wording::duration(seconds(lasted)), options.file.string()));
  if (lost > 0) say(fmt::format("lost {}, which came too quickly; raise --min-duration", wording::count(lost, "span")));
  if (failure) std::rethrow_exception(failure);
  return 0;
}

}  // namespace loopscope
