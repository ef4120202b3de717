# Somebody else's project, which knows rldecon only as installed.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES C CXX)
find_package(rldecon 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wpedantic -Werror)

add_executable(from_cpp deconvolve.cpp)
target_link_libraries(from_cpp PRIVATE rldecon::rldecon)

add_executable(from_c deconvolve.c)
target_link_libraries(from_c PRIVATE rldecon::c)

add_executable(run_job run_job.c)
target_link_libraries(run_job PRIVATE rldecon::job)
set_target_properties(from_c run_job PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF NO_SYSTEM_FROM_IMPORTED ON)
