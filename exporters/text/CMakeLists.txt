loopscope_exporter(text incident_page.cc loop_table.cc run_report.cc span_line.cc stacks.cc status_page.cc)
