get_property(build GLOBAL PROPERTY RLDECON_CUDA_BUILD)

# These run on the test double or on a GPU, and are skipped where there is neither.
rldecon_add_tests(cuda_tests rldecon_gpu_checks)

if(build STREQUAL "DOUBLE")
  add_subdirectory(on_double)
elseif(RLDECON_CUDA STREQUAL "DOUBLE")
  add_test(NAME "the CUDA test double" COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: no CUDA headers or FFTW")
  set_tests_properties("the CUDA test double" PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")
endif()

if(build STREQUAL "GPU")
  add_subdirectory(real_runtime)
endif()
