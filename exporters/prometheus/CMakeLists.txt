pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

loopscope_exporter(prometheus bounded_server.cc exposition.cc families.cc metrics_server.cc shared_scrape.cc)
target_link_libraries(loopscope_prometheus PRIVATE fmt::fmt PkgConfig::httplib PkgConfig::absl)
