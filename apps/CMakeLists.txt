# Each .cpp here is a subcommand; cli/ is what they share. They are objects and not an archive,
# since nothing refers to a subcommand by name.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(rldecon_commands OBJECT ${sources})
target_include_directories(rldecon_commands SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(rldecon_commands PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads
                      ${CMAKE_DL_LIBS})
foreach(library crosscheck job output picture spectrum_file io verify core)
  target_link_libraries(rldecon_commands PRIVATE rldecon_${library})
endforeach()
# Where `rldecon fiji` finds the plugin, from the command's own folder.
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH jars ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rldecon)
target_compile_definitions(rldecon_commands PRIVATE RLDECON_LIBRARY_FOLDER="${libraries}"
                           RLDECON_JAR_FOLDER="${jars}")
# The time goes in the libraries, so optimising this layer harder would only slow the build.
target_compile_options(rldecon_commands PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(rldecon main.cpp)
target_link_libraries(rldecon PRIVATE rldecon_commands)
# Otherwise CMake pads the search path with an empty entry, which stands for the working folder.
set_target_properties(rldecon PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
