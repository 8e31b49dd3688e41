find_package(GTest REQUIRED)

function(loopscope_unit name)
  cmake_parse_arguments(test "" "" "SOURCES;LINK;LABELS" ${ARGN})
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${test_LINK} GTest::gmock GTest::gtest_main)
  add_test(NAME unit.${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(unit.${name} PROPERTIES LABELS "unit;${test_LABELS}" TIMEOUT 300)
endfunction()

loopscope_unit(probe SOURCES recorder_test.cc segment_test.cc LINK loopcore_probe)
loopscope_unit(agent SOURCES fleet_test.cc wording_test.cc LINK loopcore_probe loopscope_model loopscope_settings loopscope_text)
