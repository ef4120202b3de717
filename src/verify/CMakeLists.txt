# The code that checks and times the solver. It needs only the core, and builds wherever that does.
rldecon_sources_here(sources)
add_library(rldecon_verify STATIC ${sources})
target_link_libraries(rldecon_verify PUBLIC rldecon_core PRIVATE OpenMP::OpenMP_CXX)
# Fused multiply-adds would make the simulator's bits depend on the processor.
target_compile_options(rldecon_verify PRIVATE -ffp-contract=off)
