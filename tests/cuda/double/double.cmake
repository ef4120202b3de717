# Included by src/device/cuda/CMakeLists.txt. Builds the engines and kernels as C++ against NVIDIA's own
# headers, and links the double in place of the runtime and cuFFT, so that a call which it does not
# model is a link error.
find_program(RLDECON_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT /usr/local/cuda PATH_SUFFIXES bin)
set(roots ${PROJECT_SOURCE_DIR}/build/cuda-headers/nvidia/cu13) # from scripts/cuda-headers
if(RLDECON_NVCC)
  file(REAL_PATH ${RLDECON_NVCC} nvcc)
  cmake_path(SET toolkit NORMALIZE ${nvcc}/../..)
  file(GLOB targets ${toolkit}targets/*)
  list(APPEND roots ${toolkit} ${targets})
endif()
find_path(RLDECON_DOUBLE_HEADERS cufft.h HINTS ${roots} PATH_SUFFIXES include)
find_path(RLDECON_FFTW_INCLUDE_DIR fftw3.h)
find_library(RLDECON_FFTW_LIBRARY fftw3f)
if(NOT RLDECON_DOUBLE_HEADERS OR NOT RLDECON_FFTW_INCLUDE_DIR OR NOT RLDECON_FFTW_LIBRARY)
  message(WARNING "The CUDA test double needs FFTW and CUDA's headers (scripts/cuda-headers fetches "
                  "them). Its tests will be skipped.")
  return()
endif()

file(GLOB double_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
list(FILTER host_sources EXCLUDE REGEX "/(cufft_library|driver)\\.cpp$")
set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX)
# Guarding the scope of each temporary in a butterfly would make it ten times slower. Bounds are
# still checked.
if(RLDECON_SANITIZE)
  set_source_files_properties(${convolvers}/fused_convolver.cu PROPERTIES COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()
add_library(rldecon_cuda OBJECT ${host_sources} ${device_sources} ${double_sources})
target_include_directories(rldecon_cuda SYSTEM PUBLIC ${RLDECON_DOUBLE_HEADERS}
                           ${RLDECON_DOUBLE_HEADERS}/cccl ${RLDECON_FFTW_INCLUDE_DIR})
target_include_directories(rldecon_cuda PRIVATE ${CMAKE_CURRENT_LIST_DIR})
target_compile_definitions(rldecon_cuda PRIVATE RLDECON_OLDEST_ARCHITECTURE=75
                           THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
target_sources(rldecon_core PRIVATE $<TARGET_OBJECTS:rldecon_cuda>)
target_link_libraries(rldecon_core PRIVATE ${RLDECON_FFTW_LIBRARY})
set(build DOUBLE)
