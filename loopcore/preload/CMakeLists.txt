add_library(loopcore_preload MODULE preload.cc real_libuv.cc)
target_link_libraries(loopcore_preload PRIVATE loopcore_probe ${CMAKE_DL_LIBS})
loopcore_guest_module(loopcore_preload)
# It is loaded into programs that have no libuv, so it may import nothing of it.
target_link_options(loopcore_preload PRIVATE LINKER:--no-undefined)

set(folder ${LOOPSCOPE_PROBE_DIR}/preload)
set_target_properties(loopcore_preload PROPERTIES
  OUTPUT_NAME loopscope-preload LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
install(TARGETS loopcore_preload DESTINATION ${folder})
