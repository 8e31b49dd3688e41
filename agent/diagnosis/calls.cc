#include "agent/diagnosis/calls.h"

#include <absl/strings/str_split.h>

namespace loopscope {
namespace {

constexpr const char* kAsynchronous = "Use the asynchronous form of {}.";
constexpr const char* kSmallerMessages = "Send smaller messages, or transfer an ArrayBuffer, which is not copied.";

/// The first that fits decides.
constexpr auto kKnownCalls = std::to_array<KnownCall>({
    {"node:internal/modules", "require|import", "Load these modules at start-up, before the service takes requests."},
    {"node:child_process", "Sync", kAsynchronous},
    {"node:child_process", "spawn|exec|fork",
     "{} must copy this process's page tables, so it is slow in a large one. Keep a child running, or spawn from a "
     "small helper process."},
    {"node:fs", "Sync", kAsynchronous},
    {"node:zlib", "Sync", kAsynchronous},
    {"node:zlib", "syncBufferWrapper", "Use zlib's asynchronous functions."},
    {"node:internal/crypto", "Sync", kAsynchronous},
    {"node:", "createSecureContext",
     "Make each TLS context once and reuse it, as a shared Agent with `secureContext` does."},
    {"node:", "postMessage|receiveMessageOnPort", kSmallerMessages},
    {"sqlite", "",
     "This SQLite driver runs queries on the loop. Index or batch the query, or keep the database in a worker."},
    {"", "JSON.",
     "Limit the size of the document, or stream it in parts; passing it to or from a worker costs as much again."},
    {"", "RegExp.|String.match|String.search|String.replace",
     "If a regular expression is slow on some inputs, remove its nested or overlapping repetitions, or limit the "
     "input's length."},
    {"", "toLocale|localeCompare|DateTimeFormat|NumberFormat|Collator",
     "Make one Intl formatter or collator and reuse it; {} may build a new one at each call."},
    {"", "MessagePort::|ValueDeserializer::|drainMessagePort", kSmallerMessages, "decoding a worker's message"},
    {"", "SSL_do_handshake|ossl_statem_", "Keep connections alive, or end TLS in a proxy.", "in a TLS handshake"},
    {"", "internal::Compiler::", "Load and warm up code at start-up, before the service takes requests.",
     "compiling code"},
    {"", "Heap::CollectGarbage", "Keep fewer objects alive or allocate less.", "collecting garbage"},
});

bool fits(const KnownCall& known, const Function& function) {
  const bool is_there = known.activity != nullptr ? function.module || function.file.empty()
                        : known.file.empty()
                            ? function.file.empty()
                            : function.module.value_or(function.file).find(known.file) != std::string::npos;
  if (!is_there) return false;
  const std::vector<std::string> parts = absl::StrSplit(known.function, '|');
  return std::ranges::any_of(parts,
                             [&](const std::string& part) { return function.name.find(part) != std::string::npos; });
}

}  // namespace

const KnownCall* known_call(const Incident& stall) {
  const auto applies = [&](const KnownCall& known) {
    // A package may be reached through another, such as a query builder.
    const bool is_package = *known.function == '\0';
    if (!stall.blame.empty() && !is_package) return stall.blame.front().call && fits(known, *stall.blame.front().call);
    Nanos balance = -stall.other_stacks;
    for (const auto& [stack, samples, weight] : stall.stacks) {
      balance +=
          std::ranges::any_of(*stack, [&](const Frame& it) { return fits(known, *it.function); }) ? weight : -weight;
    }
    return (is_package || known.activity != nullptr) && balance > 0ns;
  };
  const auto* found = std::ranges::find_if(kKnownCalls, applies);
  return found != kKnownCalls.end() ? found : nullptr;
}

}  // namespace loopscope
