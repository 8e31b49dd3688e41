# What `find_package(loopcore)` and pkg-config read. Every path is relative, so an installation can be moved.
include(CMakePackageConfigHelpers)

install(DIRECTORY ../include/loopcore DESTINATION include)
install(TARGETS loopcore_runtime loopcore_c_api loopcore_probe loopcore_segment EXPORT loopcore DESTINATION lib)
install(EXPORT loopcore NAMESPACE loopcore:: FILE loopcore-targets.cmake DESTINATION lib/cmake/loopcore)
write_basic_package_version_file(loopcore-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES loopcore-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/loopcore-config-version.cmake
  DESTINATION lib/cmake/loopcore)

foreach(file loopcore.pc loopcore-probe.pc)
  configure_file(${file}.in ${file} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION lib/pkgconfig)
endforeach()
