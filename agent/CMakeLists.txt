find_package(spdlog REQUIRED GLOBAL)
find_package(CLI11 REQUIRED)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)
find_package(SQLite3 REQUIRED GLOBAL)
find_package(SQLiteCpp REQUIRED GLOBAL)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET GLOBAL libdw>=0.188 libelf)
pkg_check_modules(rapidjson REQUIRED RapidJSON)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

add_compile_definitions(LOOPSCOPE_VERSION="${PROJECT_VERSION}" LOOPSCOPE_PROBE_DIR="${LOOPSCOPE_PROBE_DIR}")

# One target for each folder. scripts/check-includes holds their includes to the same arrows.
function(loopscope_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(loopscope_${name} STATIC ${sources})
  list(TRANSFORM folder_USES PREPEND loopscope_)
  target_link_libraries(loopscope_${name} PUBLIC ${folder_USES} ${folder_LIBRARIES})
endfunction()

loopscope_folder(core USES wording)
loopscope_folder(detached USES core)
loopscope_folder(ingest USES detached LIBRARIES loopcore_segment PkgConfig::seccomp)
loopscope_folder(symbols USES detached LIBRARIES CURL::libcurl PkgConfig::absl PkgConfig::elfutils)
loopscope_folder(profile USES core)
loopscope_folder(diagnosis USES profile LIBRARIES PkgConfig::absl)
loopscope_folder(fleet USES diagnosis ingest symbols)
loopscope_folder(outside USES diagnosis ingest symbols LIBRARIES loopcore_heap)
target_include_directories(loopscope_outside SYSTEM PRIVATE ${libuv_INCLUDE_DIRS})
loopscope_folder(store USES profile phrases proto_store LIBRARIES SQLiteCpp SQLite::SQLite3)
loopscope_folder(api USES proto_grpc store LIBRARIES ${GRPC_REFLECTION})
# In a unity build GCC takes each file for a header, which may not use a private type in a class.
target_compile_options(loopscope_api PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
loopscope_folder(daemon USES api fleet otlp pprof prometheus store LIBRARIES spdlog::spdlog)
loopscope_folder(launch LIBRARIES loopcore_segment)
target_link_libraries(loopscope_launch PRIVATE fmt::fmt-header-only)

add_library(loopscope_settings STATIC cli/moments.cc cli/settings.cc)
target_link_libraries(loopscope_settings PUBLIC loopscope_core PkgConfig::absl)

# What bin/loopscope shares with libexec/loopscope.
add_library(loopscope_exec STATIC cli/commands.cc cli/exec_command.cc cli/find_agent.cc)
target_link_libraries(loopscope_exec PUBLIC loopscope_launch PRIVATE fmt::fmt-header-only)

add_executable(loopscope_whole
  cli/agent_command.cc cli/ask_agent.cc cli/diagnose_command.cc cli/gate.cc
  cli/incidents_command.cc cli/install_probe_command.cc cli/main.cc cli/output_file.cc
  cli/profile_command.cc cli/record_command.cc cli/run_command.cc cli/run_findings.cc cli/show_command.cc
  cli/status_command.cc cli/stored_profile.cc cli/tail_command.cc cli/timed_stream.cc cli/top/terminal.cc cli/top/top_command.cc
  cli/top/top_screen.cc)
target_link_libraries(loopscope_whole PRIVATE loopscope_daemon loopscope_exec loopscope_settings loopscope_html
  loopscope_json loopscope_outside loopscope_perfetto loopscope_pprof loopscope_text CLI11::CLI11 PkgConfig::ncurses)
set_target_properties(loopscope_whole PROPERTIES
  OUTPUT_NAME loopscope RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
# Parsing a command line need not be quick, and CLI11 is slow to optimize.
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)
# The macros of curses take common names.
set_source_files_properties(cli/top/terminal.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
install(TARGETS loopscope_whole DESTINATION libexec)

add_executable(loopscope cli/front.cc)
target_link_libraries(loopscope PRIVATE loopscope_exec)
# Static, so that it starts at once and on any Linux.
if(NOT LOOPSCOPE_SANITIZE)
  target_link_options(loopscope PRIVATE -static LINKER:--gc-sections)
endif()
set_target_properties(loopscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(loopscope loopscope_whole loopcore_node loopcore_preload)
install(TARGETS loopscope DESTINATION bin)
