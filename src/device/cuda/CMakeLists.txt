# Adds the CUDA device and its convolvers to rldecon_core: built by nvcc, built as C++ on the test
# double, or absent.
# Sets the global property RLDECON_CUDA_BUILD to GPU, DOUBLE or NONE accordingly.
set(convolvers ${PROJECT_SOURCE_DIR}/src/convolve/cuda)
file(GLOB device_sources CONFIGURE_DEPENDS *.cu ${convolvers}/*.cu)
file(GLOB host_sources CONFIGURE_DEPENDS *.cpp ${convolvers}/*.cpp)
list(FILTER host_sources EXCLUDE REGEX "/absent\\.cpp$")

set(build NONE)
if(RLDECON_CUDA STREQUAL "DOUBLE")
  include(${PROJECT_SOURCE_DIR}/tests/cuda/double/double.cmake)
elseif(RLDECON_CUDA)
  include(nvcc.cmake)
endif()
set_property(GLOBAL PROPERTY RLDECON_CUDA_BUILD ${build})

if(build STREQUAL "NONE")
  target_sources(rldecon_core PRIVATE absent.cpp ${convolvers}/absent.cpp)
endif()

option(RLDECON_GPU_CHECK "Build the program behind scripts/gpu-check" OFF)
if(RLDECON_GPU_CHECK OR RLDECON_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/cuda/gpu gpu)
endif()
