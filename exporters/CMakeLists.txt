find_package(nlohmann_json REQUIRED GLOBAL)
pkg_check_modules(absl REQUIRED IMPORTED_TARGET GLOBAL absl_strings absl_time)
add_compile_definitions(LOOPSCOPE_VERSION="${PROJECT_VERSION}")

# Each folder turns the API's messages into one output, and may use nothing else of loopscope but `wording`.
# `delivery` sends for those that push.
function(loopscope_exporter name)
  add_library(loopscope_${name} STATIC ${ARGN})
  target_include_directories(loopscope_${name} PUBLIC ${LOOPSCOPE_ROOT})
  target_link_libraries(loopscope_${name} PUBLIC loopscope_phrases)
endfunction()

add_subdirectory(delivery)
add_subdirectory(html)
add_subdirectory(json)
add_subdirectory(otlp)
add_subdirectory(perfetto)
add_subdirectory(pprof)
add_subdirectory(prometheus)
add_subdirectory(text)
