# The page's style and scripts are compiled in, so that a report is one file and needs no other.
set(scripts words.js elements.js timeline.js flame.js findings.js page.js)
file(READ page.css style)
set(script "")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND script "${text}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css ${scripts})
configure_file(assets.h.in generated/html_assets.h @ONLY)

loopscope_exporter(html page.cc)
target_include_directories(loopscope_html SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(loopscope_html PRIVATE loopscope_json loopscope_text PkgConfig::absl)
