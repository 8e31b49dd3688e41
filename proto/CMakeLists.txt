pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET GLOBAL protobuf)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
if(NOT LOOPSCOPE_SANITIZE)
  set(optimization -O1)
endif()
file(MAKE_DIRECTORY ${generated})

# The .proto files are named without their ending.
function(loopscope_proto_library target suffix protoc_flags)
  list(TRANSFORM ARGN APPEND .proto OUTPUT_VARIABLE protos)
  list(TRANSFORM ARGN PREPEND ${generated}/ OUTPUT_VARIABLE stems)
  list(TRANSFORM stems APPEND ${suffix}.cc OUTPUT_VARIABLE sources)
  list(TRANSFORM stems APPEND ${suffix}.h OUTPUT_VARIABLE headers)
  add_custom_command(OUTPUT ${sources} ${headers} COMMAND ${PROTOC} -I. ${protoc_flags} ${protos}
    DEPENDS ${protos} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_compile_options(${target} PRIVATE -w ${optimization})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

loopscope_proto_library(loopscope_proto .pb --cpp_out=${generated}
  loopscope/v1/incident loopscope/v1/loop loopscope/v1/report loopscope/v1/service loopscope/v1/span)
target_link_libraries(loopscope_proto PUBLIC PkgConfig::protobuf)

loopscope_proto_library(loopscope_proto_grpc .grpc.pb
  "--grpc_out=${generated};--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" loopscope/v1/service)
target_link_libraries(loopscope_proto_grpc PUBLIC loopscope_proto PkgConfig::grpc)

loopscope_proto_library(loopscope_proto_otlp .pb --cpp_out=${generated} otlp/trace)
target_link_libraries(loopscope_proto_otlp PUBLIC PkgConfig::protobuf)

loopscope_proto_library(loopscope_proto_pprof .pb --cpp_out=${generated} pprof/profile)
target_link_libraries(loopscope_proto_pprof PUBLIC PkgConfig::protobuf)

loopscope_proto_library(loopscope_proto_store .pb --cpp_out=${generated} loopscope/store/minute)
target_link_libraries(loopscope_proto_store PUBLIC PkgConfig::protobuf)

install(DIRECTORY loopscope/v1 DESTINATION share/loopscope/proto/loopscope)
