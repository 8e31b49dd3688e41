#pragma once

// The few Node-API functions that the addon calls. Their ABI is stable, and declaring them here lets one binary be
// built with no Node installed.

#include <uv.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): Node's names
extern "C" {
#pragma GCC visibility push(default)

using napi_env = struct NapiEnv*;
using napi_value = struct NapiValue*;
using napi_ref = struct NapiRef*;
using napi_handle_scope = struct NapiHandleScope*;
using napi_callback_info = struct NapiCallbackInfo*;
using napi_callback = napi_value (*)(napi_env, napi_callback_info);
enum napi_status : int { napi_ok };

napi_status napi_add_env_cleanup_hook(napi_env, void (*hook)(void*), void* data);
napi_status napi_call_function(napi_env, napi_value self, napi_value function, std::size_t count,
                               const napi_value* arguments, napi_value* result);
napi_status napi_close_handle_scope(napi_env, napi_handle_scope);
napi_status napi_create_double(napi_env, double, napi_value* result);
napi_status napi_create_external_arraybuffer(napi_env, void* data, std::size_t size, void* finalize, void* hint,
                                             napi_value* result);
napi_status napi_create_function(napi_env, const char* name, std::size_t size, napi_callback, void* data,
                                 napi_value* result);
napi_status napi_create_object(napi_env, napi_value* result);
napi_status napi_create_reference(napi_env, napi_value, std::uint32_t count, napi_ref* result);
napi_status napi_create_uint32(napi_env, std::uint32_t, napi_value* result);
napi_status napi_delete_reference(napi_env, napi_ref);
napi_status napi_get_and_clear_last_exception(napi_env, napi_value* result);
napi_status napi_get_boolean(napi_env, bool, napi_value* result);
napi_status napi_get_cb_info(napi_env, napi_callback_info, std::size_t* count, napi_value* arguments, napi_value* self,
                             void** data);
napi_status napi_get_named_property(napi_env, napi_value object, const char* name, napi_value* result);
napi_status napi_get_reference_value(napi_env, napi_ref, napi_value* result);
napi_status napi_get_typedarray_info(napi_env, napi_value, int* type, std::size_t* length, void** data,
                                     napi_value* buffer, std::size_t* offset);
napi_status napi_get_uv_event_loop(napi_env, uv_loop_t** loop);
napi_status napi_get_value_string_utf8(napi_env, napi_value, char* buffer, std::size_t size, std::size_t* written);
napi_status napi_open_handle_scope(napi_env, napi_handle_scope* result);
napi_status napi_set_named_property(napi_env, napi_value object, const char* name, napi_value);
napi_status napi_throw_error(napi_env, const char* code, const char* message);
napi_status napi_typeof(napi_env, napi_value, int* result);

#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming)

namespace loopcore::node {

inline bool is_function(napi_env env, napi_value value) {
  constexpr int kFunction = 7;
  int type = 0;
  return value != nullptr && napi_typeof(env, value, &type) == napi_ok && type == kFunction;
}

inline napi_value property(napi_env env, napi_value object, const char* name) {
  napi_value value = nullptr;
  napi_get_named_property(env, object, name, &value);
  return value;
}

/// Empty unless the value is a string.
inline std::string_view text_of(napi_env env, napi_value value, std::span<char> buffer) {
  std::size_t size = 0;
  if (value != nullptr) napi_get_value_string_utf8(env, value, buffer.data(), buffer.size(), &size);
  return {buffer.data(), size};
}

inline std::string whole_text_of(napi_env env, napi_value value) {
  std::size_t size = 0;
  if (value == nullptr || napi_get_value_string_utf8(env, value, nullptr, 0, &size) != napi_ok) return {};
  std::string text(size, '\0');
  text_of(env, value, {text.data(), size + 1});
  return text;
}

class HandleScope {
 public:
  explicit HandleScope(napi_env env) : env_(env) { napi_open_handle_scope(env, &scope_); }
  HandleScope(const HandleScope&) = delete;
  HandleScope& operator=(const HandleScope&) = delete;
  ~HandleScope() { napi_close_handle_scope(env_, scope_); }

 private:
  napi_env env_;
  napi_handle_scope scope_ = nullptr;
};

}  // namespace loopcore::node
