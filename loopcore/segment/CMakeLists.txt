add_library(loopcore_segment INTERFACE)
target_include_directories(loopcore_segment INTERFACE $<BUILD_INTERFACE:${LOOPSCOPE_ROOT}>)
target_compile_features(loopcore_segment INTERFACE cxx_std_20)
