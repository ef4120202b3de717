# Each .cpp here is a subcommand; frame/ is what they share, and run/ the parts of `run`.
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rldecon ${sources})
target_link_libraries(rldecon PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
foreach(library crosscheck batch picture spectrum_file io verify core)
  if(TARGET rldecon_${library})
    target_link_libraries(rldecon PRIVATE rldecon_${library})
  endif()
endforeach()
# The time goes in the libraries, so optimising this layer harder would only slow the build.
target_compile_options(rldecon PRIVATE $<$<CONFIG:Release>:-O1>)
install(TARGETS rldecon)
