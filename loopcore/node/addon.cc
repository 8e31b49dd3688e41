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

SchedulerHooks hooks_from(napi_env env, napi_value options) {
  void* info = nullptr;
  if (napi_get_typedarray_info(env, property(env, options, "immediateInfo"), nullptr, nullptr, &info, nullptr,
                               nullptr) != napi_ok) {
    return {};
  }
  return {static_cast<std::uint32_t*>(info), property(env, options, "runningCallback"),
          property(env, options, "releaseCallbacks")};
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
                                     text_property(env, options, "serviceVersion"), "node",
                                     text_property(env, options, "nodeVersion"), ""};
    auto* probe = new NodeProbe(env, *loop, process, hooks_from(env, options));
    napi_add_env_cleanup_hook(
        env, [](void* owned) { delete static_cast<NodeProbe*>(owned); }, probe);
    share(env, addon, "exchange", probe->exchange());
    share(env, addon, "queues", probe->loop_probe().segment().queues);
    share(env, addon, "drained", probe->loop_probe().segment().drained);
    set_flag(env, addon, "seesPhases", probe->loop_probe().sees_phases());
  } catch (const AttachError& error) {
    napi_throw_error(env, error.error_number() == EEXIST ? "EEXIST" : nullptr, error.what());
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
}

napi_value start_sampling(napi_env env, napi_callback_info call) {
  std::array<napi_value, 2> arguments{};
  std::size_t count = arguments.size();
  napi_get_cb_info(env, call, &count, arguments.data(), nullptr, nullptr);
  try {
    if (NodeProbe* probe = NodeProbe::of_this_thread()) probe->start_sampling(arguments[0], arguments[1]);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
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
  set_function(env, exports, "startSampling", &start_sampling);
  set_hook<&NodeProbe::read_clock>(env, exports, "readClock", new_function);
  set_hook<&NodeProbe::timer_fires>(env, exports, "timerFires", new_function);
  set_hook<&NodeProbe::callback_threw>(env, exports, "callbackThrew", new_function);
  set_flag(env, exports, "isMainThread", gettid() == getpid());
  return exports;
}
