loopscope_exporter(text phrases.cc run_report.cc span_line.cc)
target_link_libraries(loopscope_text PUBLIC fmt::fmt)
