cmake_minimum_required(VERSION 3.25)
project(loopscope VERSION 0.1.0 LANGUAGES C CXX)

option(LOOPSCOPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(LOOPSCOPE_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")
option(LOOPSCOPE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${LOOPSCOPE_WERROR}>:-Werror>)
if(LOOPSCOPE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
  add_compile_options(-fsanitize=${LOOPSCOPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LOOPSCOPE_SANITIZE})
endif()

set(LOOPSCOPE_ROOT ${PROJECT_SOURCE_DIR})
# The build folder is laid out like an installation, so bin/loopscope finds the probes by one rule in both.
set(LOOPSCOPE_PROBE_DIR lib/loopscope)

find_package(PkgConfig REQUIRED)

add_subdirectory(loopcore)
add_subdirectory(proto)
add_subdirectory(exporters)
add_subdirectory(agent)

if(LOOPSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
