# What can be tested of a build for real GPUs without having one.
rldecon_add_tests(cuda_runtime_tests rldecon_core)
target_include_directories(cuda_runtime_tests SYSTEM PRIVATE $<TARGET_PROPERTY:rldecon_cuda,INCLUDE_DIRECTORIES>)
target_compile_definitions(cuda_runtime_tests PRIVATE RLDECON_NVCC_LOGS="${PROJECT_BINARY_DIR}/src/device/cuda"
                           RLDECON_SOME_LIBRARY="${OpenMP_gomp_LIBRARY}")
