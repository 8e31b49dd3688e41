# Uses libuv's headers, but links no libuv: each host brings its own.
add_library(loopcore_probe STATIC
  agent_link.cc agent_socket.cc handle_counter.cc helper_file.cc identity.cc import_patch.cc job_kinds.cc job_notes.cc
  job_tracker.cc libuv_trial.cc listeners.cc loaded_modules.cc loop_clock.cc
  loop_probe.cc phase_tracker.cc poll_hook.cc module_files.cc pool_hook.cc
  recorder.cc running_stack.cc shared_segment.cc
  stack_copy.cc stack_sampler.cc)
target_include_directories(loopcore_probe SYSTEM PUBLIC "$<BUILD_INTERFACE:${libuv_INCLUDE_DIRS}>")
target_link_libraries(loopcore_probe PUBLIC loopcore_segment Threads::Threads)
loopcore_guest_code(loopcore_probe)
# Compiled as one file, so that the hot path is inlined across its parts.
set_target_properties(loopcore_probe PROPERTIES
  OUTPUT_NAME loopcore-internal EXPORT_NAME internal UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The C API. Shared, so that a C program can link it with a C compiler.
add_library(loopcore_c_api SHARED c_api.cc)
add_library(loopcore::probe ALIAS loopcore_c_api)
target_include_directories(loopcore_c_api PUBLIC
  $<BUILD_INTERFACE:${LOOPSCOPE_ROOT}/loopcore/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(loopcore_c_api PRIVATE loopcore_probe)
loopcore_guest_module(loopcore_c_api)
set_target_properties(loopcore_c_api PROPERTIES
  OUTPUT_NAME loopcore-probe EXPORT_NAME probe SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
