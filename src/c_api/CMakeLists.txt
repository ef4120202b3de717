# The functions of rldecon.h. src/libraries makes the shared library of them.
rldecon_sources_here(sources)
add_library(rldecon_c_api STATIC ${sources})
target_link_libraries(rldecon_c_api PUBLIC rldecon_core)
target_compile_definitions(rldecon_c_api PRIVATE RLDECON_VERSION="${PROJECT_VERSION}")
