# It calls nothing of V8, so the Node probe and `diagnose` both link it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(loopcore_heap STATIC ${sources})
target_link_libraries(loopcore_heap PUBLIC loopcore_segment)
loopcore_guest_code(loopcore_heap)
set_target_properties(loopcore_heap PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
