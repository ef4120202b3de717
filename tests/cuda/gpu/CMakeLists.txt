# The CUDA checks, which need only the core. The Catch2 tests run them on the double or a GPU, and
# scripts/gpu-check through main.cpp.
rldecon_sources_here(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(rldecon_gpu_checks STATIC ${sources})
target_link_libraries(rldecon_gpu_checks PUBLIC rldecon_verify)

add_executable(rldecon_gpu_check main.cpp)
target_link_libraries(rldecon_gpu_check PRIVATE rldecon_gpu_checks)
