# The page's style and scripts are compiled in, so that a report is one file and needs no other. Each bundle is written
# as a C++ string.
file(GLOB sources CONFIGURE_DEPENDS *.js *.css)
foreach(type js css)
  list(APPEND bundles ${CMAKE_CURRENT_BINARY_DIR}/generated/page.${type}.inc)
  add_custom_command(OUTPUT generated/page.${type}.inc DEPENDS ${sources} VERBATIM
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${ESBUILD} page.${type} --bundle --charset=utf8 --log-level=warning "--banner:${type}=R\"asset("
      "--footer:${type}=)asset\"" --outfile=${CMAKE_CURRENT_BINARY_DIR}/generated/page.${type}.inc)
endforeach()

loopscope_exporter(html page.cc ${bundles})
target_include_directories(loopscope_html SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(loopscope_html PRIVATE loopscope_json loopscope_text nlohmann_json::nlohmann_json PkgConfig::absl)
