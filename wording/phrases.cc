#include "wording/phrases.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

namespace loopscope::wording {
namespace {

/// "a 10 ms", "an 80 ms".
std::string with_article(const std::string& figure) {
  const std::string_view whole = std::string_view(figure).substr(0, figure.find_first_not_of("0123456789"));
  return (whole.starts_with('8') || whole == "11" || whole == "18" ? "an " : "a ") + figure;
}

std::string obstacle_phrase(const v1::Work& work) {
  if (work.kind() == "wait") return "the system woke the loop late; none of the program's code was running";
  if (work.kind() == "callback_before_wait") return "libuv counted its wait from before " + callback_phrase(work);
  if (work.kind() == "callback") {
    return callback_phrase(work) + (work.function().empty() && work.file().empty() ? " was running" : ", was running");
  }
  if (work.phase() == "startup") return "the program was still starting up";
  return fmt::format("the {} phase was busy for {}{}", work.phase(), duration(work.duration_seconds()),
                     work.callbacks() == 0 ? "" : " with " + count(work.callbacks(), "callback"));
}

}  // namespace

std::string gzip(std::string_view bytes) {
  std::string compressed;
  google::protobuf::io::StringOutputStream into(&compressed);
  google::protobuf::io::GzipOutputStream stream(&into);
  google::protobuf::io::CodedOutputStream(&stream).WriteRaw(bytes.data(), static_cast<int>(bytes.size()));
  stream.Close();
  return compressed;
}

std::string request_phrase(const v1::Request& request) {
  const bool has_both = !request.path().empty() && !request.route().empty() && request.path() != request.route();
  return printable(fmt::format("{}{}{}{}", request.method(), request.method().empty() ? "" : " ",
                               request.path().empty() ? request.route() : request.path(),
                               has_both ? " (" + request.route() + ")" : ""));
}

std::string local_minute(const google::protobuf::Timestamp& time) {
  return fmt::format("{:%F %R}", fmt::localtime(time.seconds()));
}

std::string local_span(const google::protobuf::Timestamp& start, const google::protobuf::Timestamp& end) {
  const std::array ends{fmt::localtime(start.seconds()), fmt::localtime(end.seconds())};
  const auto clock = [](const std::tm& at) {
    return fmt::format("{:%R}{}", at, at.tm_sec == 0 ? "" : fmt::format(":{:%S}", at));
  };
  const bool is_one_day = ends[0].tm_yday == ends[1].tm_yday && ends[0].tm_year == ends[1].tm_year;
  const bool is_one_zone = ends[0].tm_gmtoff == ends[1].tm_gmtoff;
  return fmt::format("{:%F} {}{} to {}{} {}", ends[0], clock(ends[0]),
                     is_one_zone ? "" : std::string(" ") + ends[0].tm_zone,
                     is_one_day ? "" : fmt::format("{:%F} ", ends[1]), clock(ends[1]), ends[1].tm_zone);
}

std::string function_key(const v1::Frame& frame) {
  return fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', frame.function(), frame.file(), frame.module(), frame.definition());
}

std::string place(const v1::Frame& frame) {
  return place({frame.function(), frame.file(), frame.line(),
                frame.has_module() ? std::optional<std::string_view>(frame.module()) : std::nullopt, frame.offset(),
                frame.line_is_definition(), frame.column(), frame.definition_line()});
}

std::string short_place(v1::Frame frame) {
  frame.set_file(frame.file().substr(frame.file().rfind('/') + 1));
  return place(frame);
}

std::string restated(const v1::Incident& incident, double seconds, std::string_view state) {
  std::string summary = incident.summary();
  const std::string length = " for " + lasted(incident.duration_seconds(), incident.state());
  const std::size_t at = summary.find(length);
  return at == std::string::npos ? summary : summary.replace(at, length.size(), " for " + lasted(seconds, state));
}

std::string cause_word(const v1::Incident& incident) {
  if (incident.kind() == "thread_pool") return incident.kind();
  return is_plain_startup(incident) ? incident.phase() : printable(incident.cause());
}

std::string jobs_phrase(const v1::Jobs& jobs) {
  return fmt::format("{} of thread time, up to {} running and {} queued, longest wait {}",
                     duration(jobs.thread_seconds()), grouped(jobs.running()), grouped(jobs.queued()),
                     duration(jobs.longest_wait_seconds()));
}

std::string heap_phrase(const v1::Heap& heap) {
  return fmt::format("{} in use, {}{} allowed, {} external", size(heap.used_bytes()),
                     heap.has_live_bytes() ? size(heap.live_bytes()) + " alive of " : "",
                     size(heap.has_live_limit_bytes() ? heap.live_limit_bytes() : heap.limit_bytes()),
                     size(heap.external_bytes()));
}

std::string runtime_phrase(const v1::Loop& loop) {
  const std::string runtime =
      loop.runtime_version().empty() ? "" : loop.runtime() + " " + loop.runtime_version() + ", ";
  return printable(fmt::format("pid {}, {}libuv{}{}", loop.pid(), runtime, loop.libuv_version().empty() ? "" : " ",
                               loop.libuv_version()));
}

std::string timer_sentence(const v1::Timer& timer) {
  const std::string late = duration(timer.lateness_seconds());
  std::string sentence =
      timer.has_delay_seconds()
          ? fmt::format("{} timer fired at {}, {} late", with_article(duration(timer.delay_seconds())),
                        duration(timer.delay_seconds() + timer.lateness_seconds()), late)
          : fmt::format("a timer fired {} late", late);
  if (timer.has_delayed_by()) {
    const bool explains_most = timer.delayed_by().overlap_seconds() * 2 >= timer.lateness_seconds();
    sentence += (explains_most ? ", because " : ", partly because ") + obstacle_phrase(timer.delayed_by());
  }
  return sentence;
}

std::string firings_sentence(const v1::Timer& worst, std::uint32_t times) {
  const std::string kind =
      worst.has_delay_seconds() ? with_article(duration(worst.delay_seconds())) + " timer" : "a timer";
  const std::string timer = worst.has_callback() ? fmt::format("{}, {},", place(worst.callback()), kind) : kind;
  const std::string late = duration(worst.lateness_seconds());
  return times == 1 ? fmt::format("{} was {} late", timer, late)
                    : fmt::format("{} was late {} times, by up to {}", timer, grouped(times), late);
}

std::string callback_phrase(const v1::Work& work) {
  const std::string where = place(work);
  return fmt::format("{} {} callback{}", with_article(duration(work.duration_seconds())), work.phase(),
                     where.empty() ? "" : ", " + where);
}

std::vector<std::string> top_frames(const v1::Stack& stack, const v1::Frame& culprit, int most) {
  const auto found = std::ranges::find(stack.frames(), function_key(culprit), function_key);
  const int culprit_at = found == stack.frames().end() ? 0 : static_cast<int>(found - stack.frames().begin());
  // A culprit deep under library code must not scroll out of sight.
  const int skipped = std::max(culprit_at + 2 - most, 0);
  std::vector<std::string> lines;
  for (int i = 0; i < stack.frames_size() && i < most + skipped; ++i) {
    if (i == 2 && skipped > 0) {
      lines.push_back(fmt::format("... {}", count(static_cast<std::uint64_t>(skipped), "frame")));
      i += skipped;
    }
    if (i < stack.frames_size()) lines.push_back((stack.frames(i).is_async() ? "async " : "") + place(stack.frames(i)));
  }
  return lines;
}

std::vector<std::string> top_frames(const v1::Incident& incident, int most) {
  // What ran when memory ran out would be taken for the leak.
  if (incident.cause() == "out_of_memory" && !incident.has_culprit()) return {};
  const auto has_culprit = [&](const v1::Stack& stack) {
    return !incident.has_culprit() ||
           std::ranges::count(stack.frames(), function_key(incident.culprit()), function_key) > 0;
  };
  const auto stack = std::ranges::find_if(incident.stacks(), has_culprit);
  return stack == incident.stacks().end() ? std::vector<std::string>{} : top_frames(*stack, incident.culprit(), most);
}

}  // namespace loopscope::wording
