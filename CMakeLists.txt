cmake_minimum_required(VERSION 3.22)
project(rldecon VERSION 0.2.0 DESCRIPTION "Richardson-Lucy deconvolution" LANGUAGES C CXX)

set(RLDECON_CUDA AUTO CACHE STRING
    "AUTO uses the CUDA toolkit if it is found, ON requires it, OFF ignores it, and DOUBLE links the test double in its place")
set_property(CACHE RLDECON_CUDA PROPERTY STRINGS AUTO ON OFF DOUBLE)
option(RLDECON_CORE_ONLY "Build only what needs no library beyond OpenMP and CUDA" OFF)
option(RLDECON_PYTHON "Build the Python package, into python/ of the build folder" OFF)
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
# An installed program still finds libraries outside the system's folders, such as conda's.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Public headers are included as "rldecon/...", private ones by their path from the top.
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees an overlap in every "literal" + std::string (its bug 105329).
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 13 takes every span of a temporary view for a dangling reference.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()
# A remembered trial of the CUDA engines holds for one build ID, which not every linker adds unasked.
add_link_options(LINKER:--build-id)
if(RLDECON_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()
# For code that tests spend little time in, or that only tests have.
set(RLDECON_UNOPTIMISED -O0)
if(RLDECON_SANITIZE)
  list(APPEND RLDECON_UNOPTIMISED --param=asan-instrumentation-with-call-threshold=0)
  # The checks left out guard every pointer, which nearly doubles the time to build, and
  # AddressSanitizer catches the bad accesses that they foresee.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=null,object-size,pointer-overflow,vptr
                 -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>")
  add_link_options(${sanitizers})
endif()

# Sets `result` to the .cpp files of the current folder.
function(rldecon_sources_here result)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

include(GNUInstallDirs)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
if(NOT RLDECON_CORE_ONLY)
  include(scripts/cmake/libraries.cmake)
endif()

foreach(folder src/solver kernels/cpu src/device/cuda src/verify src/c_api src/libraries)
  add_subdirectory(${folder})
endforeach()
if(NOT RLDECON_CORE_ONLY)
  foreach(folder src/formats src/spectrum_file src/picture src/psf src/output src/options
                 src/job src/c_job src/crosscheck src/fiji apps)
    add_subdirectory(${folder})
    if(RLDECON_SANITIZE)
      # Optimising instrumented code takes minutes.
      get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
      set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS ${RLDECON_UNOPTIMISED})
    endif()
  endforeach()
endif()
if(RLDECON_PYTHON)
  add_subdirectory(src/python)
endif()
# The test double is never part of the product.
if(NOT SKBUILD AND NOT RLDECON_CUDA STREQUAL "DOUBLE")
  include(scripts/cmake/install.cmake)
endif()
if(RLDECON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
