cmake_minimum_required(VERSION 3.22)
project(rldecon VERSION 0.1.0 DESCRIPTION "Richardson-Lucy deconvolution" LANGUAGES C CXX)

set(RLDECON_CUDA AUTO CACHE STRING
    "AUTO uses the CUDA toolkit if it is found, ON requires it, OFF ignores it, and DOUBLE links the test double in its place")
set_property(CACHE RLDECON_CUDA PROPERTY STRINGS AUTO ON OFF DOUBLE)
option(RLDECON_CORE_ONLY "Build only what needs no library beyond OpenMP and CUDA" OFF)
option(RLDECON_TESTS "Build the tests" OFF)
option(RLDECON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RLDECON_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Public headers are included as "rldecon/...", private ones by their path from the top.
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees an overlap in every "literal" + std::string (its bug 105329).
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()
if(RLDECON_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()
if(RLDECON_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>")
  add_link_options(${sanitizers})
endif()

# Sets `result` to the .cpp files of the current folder.
function(rldecon_sources_here result)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Adds those of the named folders that exist.
function(rldecon_add_folders)
  foreach(folder IN LISTS ARGN)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

rldecon_add_folders(src/core src/cpu src/cuda src/verify)
if(NOT RLDECON_CORE_ONLY)
  rldecon_add_folders(src/io src/spectrum_file src/picture src/batch src/crosscheck apps)
endif()
if(RLDECON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
