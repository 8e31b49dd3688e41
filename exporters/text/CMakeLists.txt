loopscope_exporter(text busy_page.cc diagnosis_page.cc incident_page.cc loop_table.cc run_report.cc span_line.cc stacks.cc status_page.cc)
