# Without errno and traps to preserve, the pointwise loops vectorise. Neither changes a result.
add_library(rldecon_cpu_kernel_flags INTERFACE)
target_compile_options(rldecon_cpu_kernel_flags INTERFACE
  -ffp-contract=fast -fno-math-errno -fno-trapping-math -fopenmp-simd -Wno-psabi)
if(RLDECON_SANITIZE)
  # Watching the scope of every value in an unrolled butterfly takes minutes to compile.
  target_compile_options(rldecon_cpu_kernel_flags INTERFACE -fno-sanitize-address-use-after-scope)
endif()

# Builds kernels/cpu/NAME.cpp with the flags that follow, which reach no other code.
function(rldecon_add_cpu_kernels name)
  add_library(rldecon_${name} OBJECT ${name}.cpp)
  target_link_libraries(rldecon_${name} PRIVATE rldecon_cpu_kernel_flags)
  target_compile_options(rldecon_${name} PRIVATE ${ARGN})
  target_sources(rldecon_core PRIVATE $<TARGET_OBJECTS:rldecon_${name}>)
endfunction()

rldecon_add_cpu_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  rldecon_add_cpu_kernels(avx2 -mavx2 -mfma)
  rldecon_add_cpu_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
  if(RLDECON_SANITIZE)
    # The other two sets put the same source under the sanitizers, and each takes a minute to build.
    target_compile_options(rldecon_avx512 PRIVATE -fno-sanitize=all -g0)
  endif()
endif()
