find_package(GTest REQUIRED)

# The tests labelled `unit` are the ones that scripts/test repeats under the sanitizers. This target builds them.
add_custom_target(unit_tests DEPENDS libuv_cases libuv_cases_static)

function(loopscope_unit name)
  cmake_parse_arguments(test "" "" "SOURCES;LINK;LABELS" ${ARGN})
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${test_LINK} GTest::gmock GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE ${LOOPSCOPE_ROOT})
  # Most of the time goes to compiling these, not to running them.
  target_compile_options(${name}_test PRIVATE -O0)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME unit.${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(unit.${name} PROPERTIES LABELS "unit;${test_LABELS}")
endfunction()

loopscope_unit(probe SOURCES loop_clock_test.cc recorder_test.cc segment_test.cc LINK loopcore_probe)
loopscope_unit(ordering SOURCES ordering_test.cc LINK loopcore::runtime LABELS ordering libuv)
loopscope_unit(runtime SOURCES loop_test.cc promise_test.cc io_test.cc LINK loopcore::runtime LABELS libuv)
loopscope_unit(agent SOURCES diagnosis_test.cc fleet_test.cc pool_test.cc profile_test.cc store_test.cc symbols_test.cc
  report_test.cc timeline_test.cc wording_test.cc
  LINK loopcore_probe loopscope_api loopscope_fleet loopscope_settings loopscope_store)
loopscope_unit(daemon SOURCES daemon_test.cc LINK loopcore::runtime loopscope_daemon PkgConfig::httplib)

add_test(NAME unit.profile_size COMMAND agent_test --gtest_also_run_disabled_tests --gtest_filter=*ADayOf*)
set_tests_properties(unit.profile_size PROPERTIES LABELS long)

# The end-to-end tests check these programs' figures. Here they put the probe's use of libuv under the sanitizers.
foreach(program libuv_cases libuv_cases_static)
  foreach(case phases ready_together thread_pool detach_inside)
    add_test(NAME unit.${program}.${case} COMMAND ${program} ${case})
    set_tests_properties(unit.${program}.${case} PROPERTIES LABELS unit)
  endforeach()
endforeach()

# An empty folder, so that no probe finds the developer's own agent.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 120 ENVIRONMENT LOOPSCOPE_DIR=${CMAKE_CURRENT_BINARY_DIR}/no-agent)
