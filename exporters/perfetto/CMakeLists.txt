loopscope_exporter(perfetto trace.cc)
target_link_libraries(loopscope_perfetto PRIVATE nlohmann_json::nlohmann_json)
