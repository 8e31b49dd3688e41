// What JavaScript sees of the probe. addon.d.ts describes it.

#include <unistd.h>

#include <exception>
#include <string>

#include "loopcore/node/node_probe.h"
#include "loopcore/probe/attach_error.h"

namespace loopcore::node {
namespace {

std::string text_property(napi_env env, napi_value object, const char* name) {
  return whole_text_of(env, property(env, object, name));
}

terms::Role role_of(std::string_view word) {
  using enum terms::Role;
  return word.empty()           ? kService
         : word == "launcher"   ? kLauncher
         : word == "pm2 daemon" ? kPm2Daemon
                                : kClientOfUnwatchedPm2;
}

/// Null unless the property is a typed array.
template <class Element>
const Element* elements_of(napi_env env, napi_value object, const char* name) {
  void* elements = nullptr;
  napi_get_typedarray_info(env, property(env, object, name), nullptr, nullptr, &elements, nullptr, nullptr);
  return static_cast<const Element*>(elements);
}

SchedulerHooks hooks_from(napi_env env, napi_value options) {
  const auto* immediate_info = elements_of<std::uint32_t>(env, options, "immediateInfo");
  if (immediate_info == nullptr) return {};
  return {immediate_info,
          elements_of<std::int32_t>(env, options, "referencedTimers"),
          property(env, options, "held"),
          property(env, options, "dictionary"),
          property(env, options, "runningCallback"),
          property(env, options, "nextImmediate")};
}

/// Where things are in the arrays that JavaScript shares with the addon and the agent.
napi_value indices(napi_env env) {
  const auto depth = [](Queue queue) { return static_cast<std::size_t>(queue) * sizeof(segment::QueueGauge) / 4; };
  const auto held = [](Held place) { return static_cast<std::size_t>(place); };
  const std::initializer_list<std::pair<const char*, std::size_t>> all{
      {"NOW", offsetof(Exchange, now_ms) / 8},
      {"DUE", offsetof(Exchange, due_ms) / 8},
      {"DELAY", offsetof(Exchange, delay_ms) / 8},
      {"SHAPE", offsetof(Exchange, shape) / 8},
      {"FIRST_DUE", offsetof(Exchange, first_due_ms) / 8},
      {"FIRST_DUE_BUT_NEWEST", offsetof(Exchange, first_due_but_newest_ms) / 8},
      {"REFERENCED_TIMERS", offsetof(Exchange, referenced_timers) / 8},
      {"TIMERS", depth(Queue::kTimers)},
      {"IMMEDIATES", depth(Queue::kImmediates)},
      {"TICKS", depth(Queue::kNextTick)},
      {"PEAK", offsetof(segment::QueueGauge, peak) / 4},
      {"DRAINED_TICKS", offsetof(segment::Drained, ticks) / 4},
      {"TIMER_CALLBACK", held(Held::kTimerCallback)},
      {"RUNNING", held(Held::kRunningImmediate)},
      {"RUNNING_CALLBACK", held(Held::kRunningImmediateCallback)},
      {"QUEUED", held(Held::kQueuedImmediate)},
      {"QUEUED_CALLBACK", held(Held::kQueuedImmediateCallback)},
      {"INSPECTED", held(Held::kInspected)},
      {"ATOMICS_WAIT", held(Held::kAtomicsWait)},
      {"HELD", held(Held::kCount)}};
  napi_value object = nullptr;
  napi_create_object(env, &object);
  for (const auto& [name, index] : all) {
    napi_value number = nullptr;
    napi_create_uint32(env, static_cast<std::uint32_t>(index), &number);
    napi_set_named_property(env, object, name, number);
  }
  return object;
}

void set_flag(napi_env env, napi_value object, const char* name, bool flag) {
  napi_value value = nullptr;
  napi_get_boolean(env, flag, &value);
  napi_set_named_property(env, object, name, value);
}

void set_function(napi_env env, napi_value object, const char* name, napi_callback callback) {
  napi_value function = nullptr;
  napi_create_function(env, name, std::strlen(name), callback, nullptr, &function);
  napi_set_named_property(env, object, name, function);
}

/// The memory outlives all JavaScript: Node runs none once it has begun to call clean-up hooks.
template <class Memory>
void share(napi_env env, napi_value object, const char* name, Memory& memory) {
  napi_value buffer = nullptr;
  if (napi_create_external_arraybuffer(env, &memory, sizeof memory, nullptr, nullptr, &buffer) == napi_ok) {
    napi_set_named_property(env, object, name, buffer);
  }
}

napi_value attach(napi_env env, napi_callback_info call) {
  std::size_t count = 1;
  napi_value options = nullptr;
  napi_value addon = nullptr;
  uv_loop_t* loop = nullptr;
  napi_get_cb_info(env, call, &count, &options, &addon, nullptr);
  napi_get_uv_event_loop(env, &loop);
  try {
    const ProcessDescription process{text_property(env, options, "serviceName"),
                                     text_property(env, options, "serviceVersion"),
                                     "node",
                                     text_property(env, options, "nodeVersion"),
                                     "",
                                     role_of(text_property(env, options, "role"))};
    auto* probe = new NodeProbe(env, *loop, process, hooks_from(env, options));
    napi_add_env_cleanup_hook(
        env, [](void* owned) { delete static_cast<NodeProbe*>(owned); }, probe);
    share(env, addon, "exchange", probe->exchange());
    share(env, addon, "queues", probe->loop_probe().segment().queues);
    share(env, addon, "drained", probe->loop_probe().segment().drained);
    set_flag(env, addon, "seesPhases", probe->loop_probe().sees_phases());
    set_flag(env, addon, "takesHooks", probe->has_scheduler_hooks());
  } catch (const AttachError& error) {
    napi_throw_error(env, error.error_number() == EEXIST ? "EEXIST" : nullptr, error.what());
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
}

template <void (NodeProbe::*Method)(napi_value)>
napi_value with_argument(napi_env env, napi_callback_info call) {
  napi_value argument = nullptr;
  std::size_t count = 1;
  napi_get_cb_info(env, call, &count, &argument, nullptr, nullptr);
  try {
    if (NodeProbe* probe = NodeProbe::of_this_thread()) (probe->*Method)(argument);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
}

napi_value behind_proxies(napi_env env, napi_callback_info call) {
  napi_value value = nullptr;
  std::size_t count = 1;
  napi_get_cb_info(env, call, &count, &value, nullptr, nullptr);
  while (v8::is_proxy(value)) value = v8::proxy_target(value);
  return value;
}

/// These are called for every timer, and take and give nothing. So they skip what Node-API does around each call.
template <void (NodeProbe::*Method)()>
void set_hook(napi_env env, napi_value object, const char* name, v8::NewFunction* new_function) {
  const auto body = [](const void* /*call*/) {
    if (NodeProbe* probe = NodeProbe::of_this_thread()) (probe->*Method)();
  };
  napi_set_named_property(env, object, name,
                          new_function(v8::current_context(v8::current_isolate()), body, nullptr, 0, 0, 0));
}

}  // namespace
}  // namespace loopcore::node

extern "C" __attribute__((visibility("default"))) napi_value napi_register_module_v1(napi_env env, napi_value exports) {
  using namespace loopcore;
  using namespace loopcore::node;
  auto* new_function = v8::new_function_with_data != nullptr ? v8::new_function_with_data : v8::new_function_with_value;
  if (new_function == nullptr) {
    napi_throw_error(env, nullptr, "this Node has no v8::Function::New that the probe knows");
    return nullptr;
  }
  set_function(env, exports, "attach", &attach);
  set_function(env, exports, "behindProxies", &behind_proxies);
  set_function(env, exports, "startSampling", &with_argument<&NodeProbe::start_sampling>);
  set_function(env, exports, "tryPromises", &with_argument<&NodeProbe::try_promises>);
  set_function(env, exports, "observeParking", &with_argument<&NodeProbe::observe_parking>);
  napi_set_named_property(env, exports, "indices", indices(env));
  for (const char* key : {"armingTime", "firstUrl"}) {
    v8::Isolate* const isolate = v8::current_isolate();
    napi_set_named_property(env, exports, key,
                            v8::new_private_symbol(isolate, v8::new_string(isolate, key, v8::kInterned, -1)));
  }
  set_hook<&NodeProbe::read_shape_and_clock>(env, exports, "readShapeAndClock", new_function);
  set_hook<&NodeProbe::read_shape>(env, exports, "readShape", new_function);
  set_hook<&NodeProbe::check_request_handover>(env, exports, "checkRequestHandover", new_function);
  set_hook<&NodeProbe::timer_fires>(env, exports, "timerFires", new_function);
  set_hook<&NodeProbe::callback_threw>(env, exports, "callbackThrew", new_function);
  set_flag(env, exports, "isMainThread", platform::thread_id() == getpid());
  return exports;
}
