# Node itself supplies the libuv, V8 and Node-API symbols when it loads the addon.
add_library(loopcore_node MODULE
  addon.cc atomics_wait.cc calibration.cc heap_gauge.cc held_values.cc interrupts.cc node_jobs.cc node_probe.cc
  script_sampler.cc script_stack.cc)
target_link_libraries(loopcore_node PRIVATE loopcore_heap loopcore_probe)
loopcore_guest_module(loopcore_node)

# Coverage tools leave out what is under node_modules, and must not count the probe as the program's code.
set(folder ${LOOPSCOPE_PROBE_DIR}/node_modules/loopscope)
set_target_properties(loopcore_node PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 OUTPUT_NAME loopscope PREFIX "" SUFFIX .node
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${LOOPCORE_PLATFORM})

# One file, because Node takes longer to find and load a file than to run one of these.
find_program(ESBUILD esbuild REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS *.cjs)
set(bundle ${PROJECT_BINARY_DIR}/${folder}/attach.cjs)
add_custom_command(OUTPUT ${bundle} DEPENDS ${scripts} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM
  COMMAND ${ESBUILD} attach.cjs --bundle --platform=node --log-level=warning "--banner:js='use strict'" --outfile=${bundle})
target_sources(loopcore_node PRIVATE ${bundle})
configure_file(register.cjs ${PROJECT_BINARY_DIR}/${folder}/register.cjs COPYONLY)
# With these the folder is a package for `npm pack`. It names no `os` or `cpu`: npm would refuse to install the whole
# program on a developer's other machine, where the probe only says that it cannot load.
foreach(file package.json register.d.cts)
  configure_file(${file}.in ${PROJECT_BINARY_DIR}/${folder}/${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${folder}/${file} DESTINATION ${folder})
endforeach()
install(TARGETS loopcore_node DESTINATION ${folder}/${LOOPCORE_PLATFORM})
install(FILES register.cjs ${bundle} DESTINATION ${folder})
