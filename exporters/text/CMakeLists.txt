loopscope_exporter(text
  incident_page.cc incident_sentences.cc loop_table.cc phrases.cc run_report.cc span_line.cc stacks.cc status_page.cc)
target_link_libraries(loopscope_text PUBLIC fmt::fmt)
