# Each .cpp here is a subcommand; cli/ is what they share.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rldecon ${sources})
target_include_directories(rldecon SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(rldecon PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
foreach(library crosscheck job output picture spectrum_file io verify core)
  target_link_libraries(rldecon PRIVATE rldecon_${library})
endforeach()
# The time goes in the libraries, so optimising this layer harder would only slow the build.
target_compile_options(rldecon PRIVATE $<$<CONFIG:Release>:-O1>)
# Otherwise CMake pads the search path with an empty entry, which stands for the working folder.
set_target_properties(rldecon PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
