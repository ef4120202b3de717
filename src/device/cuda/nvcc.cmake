# Builds the engines for real GPUs, if there is a toolkit that can.
#
# nvcc is called directly. CMake's CUDA language has C++20 only from 3.25.2, which is newer than
# Debian 12's and Ubuntu 22.04's, and it would hide the resource report that the tests read.
find_package(CUDAToolkit QUIET)
set(obstacle "")
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(obstacle "no CUDA toolkit was found (put nvcc on PATH, or set CUDAToolkit_ROOT)")
elseif(CUDAToolkit_VERSION VERSION_LESS 12)
  set(obstacle "CUDA ${CUDAToolkit_VERSION} is too old: 12.0 is the first with C++20")
else()
  find_path(RLDECON_CUFFT_INCLUDE_DIR cufft.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  set(host_compiler ${CMAKE_CXX_COMPILER})
  if(CMAKE_CUDA_HOST_COMPILER)
    set(host_compiler ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${host_compiler} -std=c++20)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "#include <functional>\n")
  execute_process(COMMAND ${nvcc} -ptx probe.cu WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                  RESULT_VARIABLE probe_status OUTPUT_QUIET ERROR_VARIABLE probe_errors)
  if(NOT RLDECON_CUFFT_INCLUDE_DIR)
    set(obstacle "the CUDA toolkit lacks cufft.h")
  elseif(NOT probe_status EQUAL 0)
    set(obstacle "nvcc does not work with ${host_compiler} (set CMAKE_CUDA_HOST_COMPILER): ${probe_errors}")
  endif()
endif()
if(obstacle AND RLDECON_CUDA STREQUAL "AUTO")
  message(STATUS "Building without CUDA: ${obstacle}")
  return()
elseif(obstacle)
  message(FATAL_ERROR "RLDECON_CUDA is ${RLDECON_CUDA}, but ${obstacle}")
endif()

set(RLDECON_CUDA_ARCHITECTURES "" CACHE STRING
    "Compute capabilities to build for, such as 80;90. Empty means all that the toolkit has, from the V100 on")
set(architectures ${RLDECON_CUDA_ARCHITECTURES})
if(NOT architectures)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE offered)
  # Code for one capability also runs on the later ones of its generation: 86 on 89, 100 on 103.
  foreach(wanted IN ITEMS "$ENV{CUDAARCHS}" "70;75;80;86;90;100;120")
    # CUDAARCHS is set for all of a machine's builds, so only what applies here is taken from it.
    string(REGEX MATCHALL "[0-9]+" wanted "${wanted}")
    foreach(architecture IN LISTS wanted)
      if(architecture GREATER_EQUAL 70 AND offered MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture})
      endif()
    endforeach()
    if(architectures)
      break()
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
endif()
list(SORT architectures COMPARE NATURAL)
list(GET architectures 0 oldest)
message(STATUS "Building with CUDA ${CUDAToolkit_VERSION} for ${architectures}")

# The kernels use nothing that the oldest GPU lacks, so one PTX serves every ptxas run. That halves
# the build, and the PTX goes along for GPUs newer than the toolkit.
list(TRANSFORM architectures PREPEND sm_ OUTPUT_VARIABLE codes)
list(JOIN codes "," codes)
option(RLDECON_CUDA_LINEINFO "Let profilers and sanitizers name lines of the kernels" ON)
if(RLDECON_CUDA_LINEINFO)
  list(APPEND nvcc -lineinfo)
endif()
# Warning 554 is about StackView's conversion to itself.
list(APPEND nvcc -O3 -DNDEBUG -Xfatbin=-compress-all -arch=compute_${oldest} -code=${codes},compute_${oldest}
     -Wno-deprecated-gpu-targets -diag-suppress=554 -Xcompiler=-fPIC -Xptxas=-v
     -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -I${RLDECON_CUFFT_INCLUDE_DIR})

set(objects "")
foreach(source IN LISTS device_sources)
  cmake_path(GET source STEM name)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(
    OUTPUT ${stem}.o
    BYPRODUCTS ${stem}.log
    COMMAND sh -c [["$@" 2>"$0" || ! cat "$0" >&2]] ${stem}.log
            $ENV{CMAKE_CUDA_COMPILER_LAUNCHER} ${nvcc} -MD -MF ${stem}.d -c ${source} -o ${stem}.o
    DEPENDS ${source}
    DEPFILE ${stem}.d
    COMMENT "Building CUDA object ${name}.o"
    VERBATIM)
  list(APPEND objects ${stem}.o)
endforeach()
add_custom_target(rldecon_cuda_kernels DEPENDS ${objects})
add_dependencies(rldecon_core rldecon_cuda_kernels)

if(NOT DEFINED RLDECON_CUDA_LIBRARY_DIR)
  # The last place where cuFFT is looked for. A build for other machines names another.
  set(RLDECON_CUDA_LIBRARY_DIR ${CUDAToolkit_LIBRARY_DIR})
endif()
add_library(rldecon_cuda OBJECT ${host_sources})
target_include_directories(rldecon_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${RLDECON_CUFFT_INCLUDE_DIR})
target_compile_definitions(rldecon_cuda PRIVATE RLDECON_OLDEST_ARCHITECTURE=${oldest}
                           RLDECON_CUDA_LIBRARY_DIR="${RLDECON_CUDA_LIBRARY_DIR}")
target_sources(rldecon_core PRIVATE $<TARGET_OBJECTS:rldecon_cuda> ${objects})
# The static runtime opens the driver itself when it is first called, so the program needs none.
get_target_property(static_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(rldecon_core PRIVATE ${static_runtime} ${CMAKE_DL_LIBS} rt)
set(build GPU)
