find_package(OpenSSL REQUIRED COMPONENTS Crypto)

loopscope_exporter(otlp exporter.cc grpc_transport.cc settings.cc trace_assembler.cc trace_builder.cc)
target_link_libraries(loopscope_otlp PUBLIC loopscope_delivery loopscope_proto_otlp
  PRIVATE OpenSSL::Crypto PkgConfig::grpc)
