# A project of its own, which tests/neon/run builds for 64-bit ARM: the core, and its kernels' tests.
cmake_minimum_required(VERSION 3.22)
project(rldecon_neon LANGUAGES CXX)
set(top ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(RLDECON_CORE_ONLY ON CACHE BOOL "")
set(RLDECON_CUDA OFF CACHE STRING "")
add_subdirectory(${top} core EXCLUDE_FROM_ALL)
target_compile_options(rldecon_portable PRIVATE -O2)

add_executable(neon_tests ${top}/tests/support/catch2_main.cpp neon_test.cpp)
target_compile_features(neon_tests PRIVATE cxx_std_20)
target_include_directories(neon_tests PRIVATE ${top} ${top}/include)
target_link_libraries(neon_tests PRIVATE rldecon_verify rldecon_core)
target_compile_options(neon_tests PRIVATE -fopenmp)
