loopscope_exporter(text incident_page.cc incident_sentences.cc phrases.cc run_report.cc span_line.cc)
target_link_libraries(loopscope_text PUBLIC fmt::fmt)
