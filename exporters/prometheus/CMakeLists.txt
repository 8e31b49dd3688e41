pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

loopscope_exporter(prometheus bounded_server.cc exposition.cc metrics_server.cc shared_scrape.cc)
target_link_libraries(loopscope_prometheus PRIVATE PkgConfig::prometheus PkgConfig::httplib PkgConfig::absl)
