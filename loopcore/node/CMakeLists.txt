# Node itself supplies the libuv, V8 and Node-API symbols when it loads the addon.
add_library(loopcore_node MODULE addon.cc node_probe.cc)
target_link_libraries(loopcore_node PRIVATE loopcore_probe)
loopcore_guest_module(loopcore_node)

set(folder ${LOOPSCOPE_PROBE_DIR}/node)
set_target_properties(loopcore_node PROPERTIES
  OUTPUT_NAME loopscope PREFIX "" SUFFIX .node LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})

set(scripts register.cjs attach.cjs find-scheduler.cjs scheduler-hooks.cjs service.cjs)
foreach(script IN LISTS scripts)
  configure_file(${script} ${PROJECT_BINARY_DIR}/${folder}/${script} COPYONLY)
endforeach()
install(TARGETS loopcore_node DESTINATION ${folder})
install(FILES ${scripts} DESTINATION ${folder})
