loopscope_exporter(json json.cc)
