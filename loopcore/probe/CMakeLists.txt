# Uses libuv's headers, but links no libuv: each host brings its own.
add_library(loopcore_probe STATIC
  agent_link.cc agent_socket.cc census.cc import_patch.cc listeners.cc loop_probe.cc phase_tracker.cc poll_hook.cc
  pool_sampler.cc recorder.cc shared_segment.cc)
target_include_directories(loopcore_probe SYSTEM PUBLIC ${libuv_INCLUDE_DIRS})
target_link_libraries(loopcore_probe PUBLIC loopcore_segment Threads::Threads)
loopcore_guest_code(loopcore_probe)
