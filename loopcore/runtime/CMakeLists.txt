add_library(loopcore_runtime STATIC
  core.cc dispatcher.cc dns.cc fs.cc immediate_queue.cc loop.cc meter.cc net.cc owned_handle.cc poster.cc result.cc
  signal.cc strands.cc stream.cc timer_queue.cc)
add_library(loopcore::runtime ALIAS loopcore_runtime)
target_include_directories(loopcore_runtime PUBLIC
  $<BUILD_INTERFACE:${LOOPSCOPE_ROOT}/loopcore/include> $<INSTALL_INTERFACE:include>)
target_compile_features(loopcore_runtime PUBLIC cxx_std_20)
target_compile_definitions(loopcore_runtime PRIVATE LOOPSCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(loopcore_runtime PRIVATE loopcore_probe PkgConfig::libuv)
# One file and no interposing, so that the way from a queue to a callback is inlined.
target_compile_options(loopcore_runtime PRIVATE -fno-semantic-interposition
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
set_target_properties(loopcore_runtime PROPERTIES
  OUTPUT_NAME loopcore EXPORT_NAME runtime POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
