add_library(loopcore_preload MODULE environment_guard.cc preload.cc real_libuv.cc)
target_link_libraries(loopcore_preload PRIVATE loopcore_probe ${CMAKE_DL_LIBS})
loopcore_guest_module(loopcore_preload)
# It is loaded into programs that have no libuv, so it may import nothing of it.
target_link_options(loopcore_preload PRIVATE LINKER:--no-undefined)

set(folder ${LOOPSCOPE_PROBE_DIR}/preload)
set_target_properties(loopcore_preload PROPERTIES
  OUTPUT_NAME loopscope-preload LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
install(TARGETS loopcore_preload DESTINATION ${folder})

# The launcher names the library through ${PLATFORM}. glibc's loader fills that in with one of these. musl's does not,
# and so skips a library that would end its program.
foreach(platform x86_64 haswell xeon_phi aarch64)
  set(alias ${PROJECT_BINARY_DIR}/${folder}/${platform}/libloopscope-preload.so)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${platform})
  file(CREATE_LINK ../libloopscope-preload.so ${alias} SYMBOLIC)
  install(FILES ${alias} DESTINATION ${folder}/${platform})
endforeach()
