#include "loopcore/node/calibration.h"

#include <dlfcn.h>

#include <mutex>

#include "loopcore/heap/script_text.h"
#include "loopcore/heap/value_path.h"

namespace loopcore::node {
namespace {

/// The addresses of the isolate's words that pass the test, among those where V8 keeps what is of interest here.
std::vector<std::uintptr_t> fields_of(v8::Isolate* isolate, const auto& is_wanted) {
  const auto start = reinterpret_cast<std::uintptr_t>(isolate);
  const std::vector<Tagged> words = read_words(start, 4096);
  std::vector<std::uintptr_t> found;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (is_wanted(words[index])) found.push_back(start + index * kWord);
  }
  return found;
}

/// Of the isolate's words that are undefined now, it is the one that holds a microtask of the probe's while that runs.
void find_running_field(v8::Isolate* isolate, Tagged undefined, const PromiseChains& chains) {
  struct Search {
    std::shared_ptr<std::atomic<std::uintptr_t>> found;
    std::vector<std::uintptr_t> candidates;
  };
  const auto look = [](void* given) {
    const std::unique_ptr<Search> search(static_cast<Search*>(given));
    for (const std::uintptr_t address : search->candidates) {
      if (*search->found == 0 && type_in(map_of(read_at<Tagged>(address))) == v8::kCallbackTaskType)
        *search->found = address;
    }
  };
  const auto is_undefined = [undefined](Tagged word) { return word == undefined; };
  v8::enqueue_microtask(isolate, look, new Search{chains.running_field, fields_of(isolate, is_undefined)});
}

}  // namespace

void read_own_layout() {
  static std::once_flag once;
  std::call_once(once, [] {
    v8::read_layout([](const char* symbol) { return reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, symbol)); });
    dlerror();  // The program must not find a complaint about a symbol that this version lacks.
    v8::version_text = reinterpret_cast<std::uintptr_t>(v8::version());
    ValuePath::intern = [](const char* name) {
      v8::Isolate* const isolate = v8::current_isolate();
      const auto kept = keep(isolate, v8::new_string(isolate, name, v8::kInterned, -1));
      // Comparing texts allocates, which a signal handler must not. No key is this word.
      return kept ? kept : std::make_shared<Tagged>(UINTPTR_MAX);
    };
  });
}

CodeRanges find_code(v8::Isolate* isolate) {
  std::uintptr_t compiled = 0;
  std::size_t compiled_size = 0;
  std::uintptr_t builtins = 0;
  std::size_t size = 0;
  v8::get_code_range(isolate, &compiled, &compiled_size);
  v8::get_builtins_range(isolate, &builtins, &size);
  CodeRanges code{{{compiled, compiled + compiled_size}}, {{{builtins, builtins + size}}}};
  // Their copy is near the end of the compiled code's range.
  using Start = std::array<std::uint64_t, 32>;
  constexpr std::uintptr_t kPage = 4096;
  const Start original = read_at<Start>(builtins);
  const std::uintptr_t latest = (compiled + compiled_size - size) / kPage * kPage;
  for (std::uintptr_t start = latest; original != Start{} && latest - start <= 128 * kPage; start -= kPage) {
    if (read_at<Start>(start) != original) continue;
    code.builtins[1] = {start, start + size};
    break;
  }
  return code;
}

std::optional<HeapReader> calibrate_heap(v8::Isolate* isolate, napi_value landmark) {
  constexpr std::string_view kName = "landmark";
  constexpr std::uintptr_t kFarthest = 64 * 1024;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  // The isolate keeps the frame through which JavaScript last called out. Right now, that frame's caller is the
  // landmark.
  const auto exit_fields = fields_of(isolate, [&](std::uintptr_t word) {
    if (word - here > kFarthest) return false;
    const FrameSlots exit = FrameSlots::at(word);
    return !is_object(exit.context_or_marker) && FrameSlots::at(exit.caller).function == tagged(landmark);
  });
  const auto reader = exit_fields.empty() ? std::nullopt : HeapReader::of(tagged(landmark), exit_fields.front());
  if (!reader) return std::nullopt;
  const Tagged shared = reader->shared_of(tagged(landmark));
  const HeapReader::Definition definition = reader->definition_of(shared);
  const bool is_right = String(definition.name).text(kName.size() + 1) == kName &&
                        Script(reader->script_of(shared)).name_before(definition.start, kName);
  return is_right ? reader : std::nullopt;
}

std::optional<CodePositions> calibrate_positions(const HeapReader& heap, const CodeRanges& code) {
  WalkedStack stack;
  stack.walk(no_registers, heap, code);
  const Script script(heap.script_of(stack.frames[0].shared));
  return CodePositions::calibrate(heap, code, stack.frames[0], [&script](std::int64_t offset) {
    return script.call_at(offset).value_or(Script::Call{}).name == "startSampling";
  });
}

std::optional<PromiseChains> calibrate_promises(napi_env env, v8::Isolate* isolate, const HeapReader& heap,
                                                napi_value trial) {
  const auto part = [&](const char* name) { return property(env, trial, name); };
  const std::array parts{part("promise"), part("waiter"), part("result"), part("absent")};
  auto chains = PromiseChains::calibrate(heap, tagged(parts[0]), tagged(parts[1]), tagged(parts[2]));
  if (chains && &v8::microtask_queue != nullptr) chains->queue = v8::microtask_queue(v8::current_context(isolate));
  if (chains) find_running_field(isolate, tagged(parts[3]), *chains);
  return chains;
}

}  // namespace loopcore::node
