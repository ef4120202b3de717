# The AVX-512 kernels' source, built for any processor, so that it is tested on those without it.
# Its symbols are hidden in a library of their own, since the real kernels have the same names.
add_library(rldecon_sixteen_lanes SHARED lanes/sixteen_lanes.cpp)
target_link_libraries(rldecon_sixteen_lanes PRIVATE rldecon_cpu_kernel_flags)
target_compile_options(rldecon_sixteen_lanes PRIVATE -O1 -g0 -fno-sanitize=all -fvisibility=hidden)

rldecon_add_tests(core_tests rldecon_verify rldecon_core rldecon_sixteen_lanes OpenMP::OpenMP_CXX)
