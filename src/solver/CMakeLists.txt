# The library behind include/rldecon: the solver and the layers below it. kernels/cpu and
# src/device/cuda add what needs flags or a compiler of its own.
set(folders base measure device device/cpu convolve convolve/cpu convolve/views solver)
list(TRANSFORM folders REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${folders})
add_library(rldecon_core STATIC ${sources})
target_compile_features(rldecon_core PUBLIC cxx_std_20)
target_include_directories(rldecon_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(rldecon_core PRIVATE RLDECON_VERSION="${PROJECT_VERSION}")
target_link_libraries(rldecon_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
