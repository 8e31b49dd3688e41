#include "agent/ingest/probe_message.h"

#include <fmt/format.h>
#include <seccomp.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "agent/core/refusal.h"

namespace loopscope {
namespace {

/// Anything else in that header is none of loopscope's business.
bool is_traceparent(std::string_view text) {
  constexpr std::string_view kShape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  return std::ranges::equal(text, kShape, [](char given, char shape) {
    return shape == '-' ? given == '-' : (given >= '0' && given <= '9') || (given >= 'a' && given <= 'f');
  });
}

std::optional<Request> parse_request(const segment::RequestText& untrusted) {
  if (untrusted.path.view().empty() && untrusted.route.view().empty()) return std::nullopt;
  // Over HTTP/2 a client may make up any method, and a method becomes a label.
  constexpr std::array kMethods{"GET",     "HEAD",   "POST",  "PUT",    "PATCH",  "DELETE",   "OPTIONS",
                                "CONNECT", "TRACE",  "QUERY", "COPY",   "MOVE",   "PROPFIND", "PROPPATCH",
                                "LOCK",    "UNLOCK", "MKCOL", "REPORT", "SEARCH", "PURGE",    ""};
  const bool is_known = std::ranges::count(kMethods, untrusted.method.view()) > 0;
  return Request{is_known ? text_of(untrusted.method) : "other", text_of(untrusted.path),
                 is_traceparent(untrusted.traceparent.view()) ? text_of(untrusted.traceparent) : "",
                 text_of(untrusted.route)};
}

SampleReply parse_reply(const segment::SampleReply& untrusted, const SampleTime& time) {
  constexpr std::int64_t kHighestCall = 1024;
  SampleReply reply{time, std::min(untrusted.header.wait, Wait::kCollector), untrusted.is_in_debugger != 0};
  if (reply.wait != Wait::kCall || untrusted.system_call < 0 || untrusted.system_call >= kHighestCall) return reply;
  const std::unique_ptr<char, decltype(&std::free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(untrusted.system_call)), &std::free);
  reply.system_call = name ? name.get() : fmt::format("system call {}", untrusted.system_call);
  if (reply.system_call.starts_with("write") && untrusted.first_argument != 0)
    reply.stream = untrusted.first_argument == 1 ? "stdout" : "stderr";
  return reply;
}

ScriptSample parse_script_stack(const ProbeMessage& message, const Sample& sample) {
  using segment::ScriptStack;
  const auto untrusted = message.as<ScriptStack>();
  ScriptSample parsed{sample};
  parsed.sample.request = parse_request(untrusted->request);
  const std::size_t frame_bytes = message.bytes.size() - std::min(message.bytes.size(), offsetof(ScriptStack, frames));
  const std::size_t count = std::min(frame_bytes / sizeof(segment::ScriptFrame), ScriptStack::kMostFrames);
  for (const segment::ScriptFrame& frame : std::span(untrusted->frames).first(count)) {
    Function function{
        .name = text_of(frame.function), .file = text_of(frame.file), .definition_line = frame.defined.line};
    if (frame.definition != 0) function.definition = frame.definition;
    parsed.frames.push_back({std::move(function), frame.running.line, frame.running.column, frame.defined.column,
                             frame.line_is_definition != 0, frame.is_defined_at_name != 0, frame.is_minified != 0,
                             (frame.link & segment::ScriptFrame::kAwaits) != 0,
                             (frame.link & segment::ScriptFrame::kPassesOn) != 0});
  }
  return parsed;
}

}  // namespace

std::optional<ProbeMessage> receive_message(int socket) {
  std::array<char, segment::kLargestMessage> bytes;
  iovec body{bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
  header.msg_iov = &body;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = CMSG_LEN(sizeof(int));  // Exactly one: the kernel closes any more.

  ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  // A peer that exits with a request unread causes this once, ahead of the messages that it had sent.
  if (size < 0 && errno == ECONNRESET) size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  ProbeMessage message;
  if (size < 0) return message;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    message.file = passed_file(descriptor);
  }
  if ((header.msg_flags & MSG_TRUNC) != 0) throw Refusal(Refusal::kMalformed, "it sent an oversized message");
  if ((header.msg_flags & MSG_CTRUNC) != 0 && !message.file) {
    throw Refusal(Refusal::kLimit, "the agent is out of file descriptors");
  }
  message.bytes.assign(bytes.data(), static_cast<std::size_t>(size));
  return message;
}

ProcessInfo parse_hello(std::string_view untrusted, uid_t peer) {
  segment::Hello hello{.magic = 0, .version = 0};
  std::memcpy(static_cast<void*>(&hello), untrusted.data(), std::min(untrusted.size(), sizeof hello));
  if (hello.magic == segment::kMagic && hello.version != segment::kVersion) {
    throw Refusal(Refusal::kVersion,
                  fmt::format("its probe has format {}, and this agent reads format {}; use the probe "
                              "and the agent of one release",
                              hello.version, segment::kVersion));
  }
  if (hello.magic != segment::kMagic || untrusted.size() != sizeof hello) {
    throw Refusal(Refusal::kMalformed, "it is not a loopscope probe");
  }
  static const Nanos own_offset = segment::clock_offset();
  const std::string service_name = text_of(hello.service_name);
  std::map<std::string, std::string> resource;
  for (std::size_t index = 0; index < hello.resource.size(); ++index) {
    if (!hello.resource[index].view().empty()) resource[segment::kResourceKeys[index]] = text_of(hello.resource[index]);
  }
  return {.uid = peer,
          .instance = hello.instance,
          .pid = hello.pid,
          .clock_ahead = std::clamp(hello.clock_offset, -kLongestTime, kLongestTime) - own_offset,
          .service_name = service_name.empty() ? "unknown_service" : service_name,
          .service_version = text_of(hello.service_version),
          .runtime = text_of(hello.runtime),
          .runtime_version = text_of(hello.runtime_version),
          .libuv_version = text_of(hello.libuv_version),
          .host = text_of(hello.host),
          .resource = resource.empty() ? nullptr : std::make_shared<const decltype(resource)>(std::move(resource)),
          .role = std::min(hello.role, Role::kClientOfUnwatchedPm2)};
}

std::variant<SampleReply, SymbolWork> parse_evidence(const ProbeMessage& untrusted, Nanos clock_ahead) {
  using segment::MessageKind;
  const auto header = *untrusted.as<segment::SampleHeader>();
  const SampleTime time{header.loop_number, agents_time(header.iteration_since, clock_ahead),
                        agents_time(header.at, clock_ahead)};
  Sample sample{.time = time,
                .weight = std::min<Nanos>(bounded(header.weight), 10s),
                .questions = std::min(header.requests, 64U),
                .is_blocked = header.wait == Wait::kCall,
                .busy = bounded(header.busy),
                .phase = static_cast<Phase>(header.phase % kPhases),
                .is_asleep = header.wait != Wait::kNone,
                .is_periodic = header.is_periodic != 0,
                .job = header.job,
                .microtasks = header.microtasks,
                .on_cpu = bounded(header.on_cpu)};
  switch (header.kind) {
    case MessageKind::kSampleReply: return parse_reply(*untrusted.as<segment::SampleReply>(), time);
    case MessageKind::kScriptStack: return parse_script_stack(untrusted, sample);
    case MessageKind::kNativePart:
    case MessageKind::kNativeStack: {
      const auto stack = untrusted.as<segment::NativeStack>();
      const std::size_t start = std::min(untrusted.bytes.size(), offsetof(segment::NativeStack, bytes));
      sample.request = parse_request(stack->request);
      return NativeSample{sample,
                          stack->pc,
                          stack->has_all_registers != 0,
                          stack->registers,
                          untrusted.bytes.substr(start),
                          header.kind == MessageKind::kNativePart};
    }
    case MessageKind::kModule: {
      const auto module = untrusted.as<segment::ModuleFile>();
      return ModuleFile{untrusted.file, text_of(module->path), module->is_program != 0,
                        module->start,  module->end,           module->file_offset};
    }
    case MessageKind::kSourceMap: {
      const auto map = untrusted.as<segment::SourceMapFile>();
      return SourceMapFile{untrusted.file, text_of(map->script), text_of(map->folder)};
    }
    default: throw Refusal(Refusal::kMalformed, "it sent an unknown message");
  }
}

}  // namespace loopscope
