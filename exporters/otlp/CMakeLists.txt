find_package(CURL REQUIRED)

loopscope_exporter(otlp exporter.cc grpc_transport.cc http_transport.cc settings.cc trace_assembler.cc trace_builder.cc)
target_link_libraries(loopscope_otlp PUBLIC loopscope_proto_otlp
  PRIVATE loopscope_text CURL::libcurl PkgConfig::grpc PkgConfig::absl)
