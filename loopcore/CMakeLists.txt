find_package(Threads REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET GLOBAL libuv>=1.44.2)

# A probe's folder is named after its processor, as Node calls that, and its C library.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h LOOPCORE_HAS_GLIBC)
string(REPLACE x86_64 x64 LOOPCORE_PLATFORM linux-${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 LOOPCORE_PLATFORM ${LOOPCORE_PLATFORM})
if(NOT LOOPCORE_HAS_GLIBC)
  string(APPEND LOOPCORE_PLATFORM -musl)
endif()

# Code that is loaded into other people's programs exports nothing by accident.
function(loopcore_guest_code target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections -fno-plt)
endfunction()

# A module for such a program needs the C library alone. It binds its imports at once, so a missing one fails the load
# and not a later call. It is never unloaded, because libuv's imports and the helper thread point into it.
function(loopcore_guest_module target)
  loopcore_guest_code(${target})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,now,-z,nodelete,--gc-sections
    -Wl,--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/guest.map)
endfunction()

add_subdirectory(segment)
add_subdirectory(probe)
add_subdirectory(runtime)
add_subdirectory(package)
if(LOOPSCOPE_AGENT OR LOOPSCOPE_PROBES)
  add_subdirectory(heap)
  add_subdirectory(node)
  add_subdirectory(preload)
endif()
if(LOOPSCOPE_AGENT)
  add_subdirectory(examples)
endif()
