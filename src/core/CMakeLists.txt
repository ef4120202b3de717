# The library behind include/rldecon. src/cpu and src/cuda add their engines to it.
rldecon_sources_here(sources)
add_library(rldecon_core STATIC ${sources})
target_compile_features(rldecon_core PUBLIC cxx_std_20)
target_include_directories(rldecon_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(rldecon_core PRIVATE RLDECON_VERSION="${PROJECT_VERSION}")
target_link_libraries(rldecon_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
