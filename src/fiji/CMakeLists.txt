# The plugin's jar, where there is Java to build it. It lies in the build folder as in an install.
find_package(Java 9 QUIET COMPONENTS Development)
foreach(jar IJ JNA)
  string(TOLOWER ${jar}.jar name)
  find_file(RLDECON_${jar}_JAR ${name} PATHS /usr/share/java NO_DEFAULT_PATH)
  if(DEFINED ENV{${jar}_JAR})
    set(RLDECON_${jar}_JAR $ENV{${jar}_JAR})
  endif()
endforeach()

add_custom_target(rldecon_fiji ALL)
if(NOT Java_FOUND OR NOT RLDECON_IJ_JAR OR NOT RLDECON_JNA_JAR)
  message(STATUS "Building without the Fiji plugin, which needs `scripts/setup fiji`")
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/share/rldecon)
file(GLOB sources CONFIGURE_DEPENDS *.java plugins.config)
add_custom_command(
  OUTPUT ${folder}/rldecon_fiji.jar
  COMMAND ${CMAKE_COMMAND} -E env IJ_JAR=${RLDECON_IJ_JAR} JNA_JAR=${RLDECON_JNA_JAR}
          ${PROJECT_SOURCE_DIR}/scripts/build-fiji ${folder}
  DEPENDS ${sources}
  VERBATIM)
target_sources(rldecon_fiji PRIVATE ${folder}/rldecon_fiji.jar)
install(FILES ${folder}/rldecon_fiji.jar DESTINATION $<IF:$<BOOL:${SKBUILD}>,rldecon,${CMAKE_INSTALL_DATADIR}/rldecon>)
