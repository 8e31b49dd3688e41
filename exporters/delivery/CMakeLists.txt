find_package(CURL REQUIRED GLOBAL)

loopscope_exporter(delivery courier.cc destination.cc http_transport.cc)
target_link_libraries(loopscope_delivery PUBLIC PkgConfig::absl PRIVATE CURL::libcurl)
