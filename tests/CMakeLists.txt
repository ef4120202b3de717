# Debian 12 and Ubuntu 22.04 have Catch2 2, later releases Catch2 3.
find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(rldecon_test_main STATIC support/catch2_main.cpp)
  target_link_libraries(rldecon_test_main PUBLIC Catch2::Catch2)
  target_compile_options(rldecon_test_main PRIVATE -O0 -g0 -fno-sanitize=all)
else()
  add_library(rldecon_test_main INTERFACE)
  target_link_libraries(rldecon_test_main INTERFACE Catch2::Catch2WithMain)
endif()
include(Catch)

# Makes one Catch2 program of the current folder's .cpp files, linked with the libraries named.
function(rldecon_add_tests name)
  rldecon_sources_here(sources)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE rldecon_test_main ${ARGN})
  # Tests spend their time in the library, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE ${RLDECON_UNOPTIMISED})
  catch_discover_tests(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

foreach(folder core cuda c_api verify formats picture job)
  add_subdirectory(${folder})
endforeach()
