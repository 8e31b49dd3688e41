find_package(fmt REQUIRED GLOBAL)
find_package(utf8cpp REQUIRED)

add_library(loopscope_wording STATIC wording.cc)
target_include_directories(loopscope_wording PUBLIC ${LOOPSCOPE_ROOT})
target_link_libraries(loopscope_wording PUBLIC fmt::fmt PRIVATE utf8cpp)

add_library(loopscope_phrases STATIC findings.cc phrases.cc)
target_link_libraries(loopscope_phrases PUBLIC loopscope_wording loopscope_proto)
