find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)
find_package(SQLite3 REQUIRED GLOBAL)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)
pkg_check_modules(rapidjson REQUIRED RapidJSON)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

add_compile_definitions(LOOPSCOPE_VERSION="${PROJECT_VERSION}" LOOPSCOPE_PROBE_DIR="${LOOPSCOPE_PROBE_DIR}")

add_library(loopscope_ingest STATIC
  ingest/agent_folder.cc ingest/mapped_segment.cc ingest/passed_file.cc ingest/probe_message.cc ingest/probe_server.cc 
  ingest/untrusted.cc)
target_link_libraries(loopscope_ingest PUBLIC loopcore_segment fmt::fmt PkgConfig::protobuf)

add_library(loopscope_symbols STATIC
  symbols/elf_file.cc symbols/file_cache.cc symbols/native_symbols.cc symbols/script_symbols.cc symbols/source_map.cc
  symbols/symbolizer.cc symbols/unwinder.cc)
target_link_libraries(loopscope_symbols PUBLIC loopscope_ingest loopscope_proto
  PRIVATE PkgConfig::absl PkgConfig::elfutils)

add_library(loopscope_model STATIC
  diagnosis/detective.cc diagnosis/inquiry.cc diagnosis/pool_backlog.cc diagnosis/stack_tally.cc
  diagnosis/system_calls.cc diagnosis/thread_times.cc diagnosis/verdict.cc
  model/fleet.cc model/gaps.cc model/loop_identity.cc model/messages.cc model/notes.cc model/slot_table.cc
  model/span_feed.cc model/stack_feed.cc model/timeline.cc model/totals.cc model/watched_loop.cc)
target_link_libraries(loopscope_model PUBLIC loopscope_symbols loopscope_text)

add_library(loopscope_store STATIC store/incident_database.cc store/incident_store.cc)
target_link_libraries(loopscope_store PUBLIC loopscope_ingest loopscope_text SQLite::SQLite3)

add_library(loopscope_api STATIC api/api_client.cc api/api_server.cc api/grpc_log.cc)
target_link_libraries(loopscope_api PUBLIC loopscope_model loopscope_store PRIVATE loopscope_proto_grpc ${GRPC_REFLECTION})

add_library(loopscope_settings STATIC cli/settings.cc)
target_link_libraries(loopscope_settings PUBLIC loopscope_ingest PkgConfig::absl)

add_library(loopscope_launch STATIC cli/commands.cc cli/exec_command.cc cli/find_agent.cc cli/launch.cc)
target_link_libraries(loopscope_launch PUBLIC loopcore_segment PRIVATE fmt::fmt-header-only)

add_executable(loopscope_whole
  cli/agent_command.cc cli/agent_log.cc cli/child.cc cli/incident_commands.cc cli/install_probe_command.cc cli/main.cc
  cli/output_file.cc cli/profile_command.cc cli/record_command.cc cli/run_command.cc cli/run_findings.cc
  cli/signal_witness.cc cli/status_command.cc cli/tail_command.cc cli/terminal.cc cli/timed_stream.cc cli/top_command.cc cli/top_screen.cc)
target_link_libraries(loopscope_whole PRIVATE
  loopscope_api loopscope_launch loopscope_settings loopscope_html loopscope_json loopscope_otlp loopscope_perfetto
  loopscope_prometheus loopscope_text CLI11::CLI11 PkgConfig::ncurses spdlog::spdlog)
set_target_properties(loopscope_whole PROPERTIES
  OUTPUT_NAME loopscope RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
# Parsing a command line need not be quick, and CLI11 is slow to optimize.
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)
# The macros of curses take common names.
set_source_files_properties(cli/terminal.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
install(TARGETS loopscope_whole DESTINATION libexec)

add_executable(loopscope cli/front.cc)
target_link_libraries(loopscope PRIVATE loopscope_launch)
target_link_options(loopscope PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(loopscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(loopscope loopscope_whole loopcore_node loopcore_preload)
install(TARGETS loopscope DESTINATION bin)
