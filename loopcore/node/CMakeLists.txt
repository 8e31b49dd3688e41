# Node itself supplies the libuv, V8 and Node-API symbols when it loads the addon.
add_library(loopcore_node MODULE 
  addon.cc atomics_wait.cc heap_reader.cc held_values.cc node_probe.cc script_sampler.cc source_maps.cc)
target_link_libraries(loopcore_node PRIVATE loopcore_probe)
loopcore_guest_module(loopcore_node)

# Coverage tools leave out what is under node_modules, and must not count the probe as the program's code.
set(folder ${LOOPSCOPE_PROBE_DIR}/node_modules/loopscope)
set_target_properties(loopcore_node PROPERTIES
  UNITY_BUILD ON OUTPUT_NAME loopscope PREFIX "" SUFFIX .node LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})

# Each comes after those that it requires.
foreach(script existing.cjs find-scheduler.cjs unseen.cjs requests.cjs referenced-timers.cjs timer-hooks.cjs
    immediate-hooks.cjs tick-hooks.cjs service.cjs attach.cjs)
  file(READ ${script} text)
  string(APPEND parts "part('./${script}', (function (module, require) {\n${text}}));\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
endforeach()
configure_file(bundle.cjs.in ${PROJECT_BINARY_DIR}/${folder}/attach.cjs @ONLY)
configure_file(register.cjs ${PROJECT_BINARY_DIR}/${folder}/register.cjs COPYONLY)
# With these the folder is a package for `npm pack`. It names no `os` or `cpu`: npm would refuse to install the whole
# program on a developer's other machine, where the probe only says that it cannot load.
foreach(file package.json register.d.cts)
  configure_file(${file}.in ${PROJECT_BINARY_DIR}/${folder}/${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${folder}/${file} DESTINATION ${folder})
endforeach()
install(TARGETS loopcore_node DESTINATION ${folder})
install(FILES register.cjs ${PROJECT_BINARY_DIR}/${folder}/attach.cjs DESTINATION ${folder})
