# What `cmake --install` and CPack deliver. The wheel's share is in src/python.
include(CMakePackageConfigHelpers)

set(libraries rldecon_shared_rldecon rldecon_shared_c)
if(TARGET rldecon)
  install(TARGETS rldecon)
  list(APPEND libraries rldecon_shared_job)
endif()
install(TARGETS ${libraries} EXPORT rldecon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/rldecon TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rldecon)
install(EXPORT rldecon NAMESPACE rldecon:: FILE rldecon-config.cmake DESTINATION ${package_folder})
# Source that built against one release builds against every later one.
write_basic_package_version_file(rldecon-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rldecon-config-version.cmake DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_VENDOR "The rldecon contributors")
  set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The .deb's maintainer")
  set(CPACK_PACKAGE_DESCRIPTION "Turns a light-field camera frame or a z-stack into a sharp 3D volume, on the
CPU or a CUDA GPU. Holds the command, the Fiji plugin, and the C++ and C libraries.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # This also has dpkg run ldconfig.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
