loopscope_exporter(pprof pprof.cc pyroscope.cc)
target_link_libraries(loopscope_pprof PUBLIC loopscope_delivery PRIVATE loopscope_proto_pprof PkgConfig::absl)
