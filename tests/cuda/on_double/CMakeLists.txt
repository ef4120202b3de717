# Tests that set up the double or read its counters.
rldecon_add_tests(cuda_double_tests rldecon_gpu_checks rldecon_job)
target_include_directories(cuda_double_tests SYSTEM PRIVATE ${RLDECON_DOUBLE_HEADERS})
target_include_directories(cuda_double_tests PRIVATE ../double)
