# What a run may keep, replace or must refuse on disk, and the outputs that follow those rules.
rldecon_sources_here(sources)
add_library(rldecon_output STATIC ${sources})
target_link_libraries(rldecon_output PUBLIC rldecon_io nlohmann_json::nlohmann_json
                      PRIVATE rldecon_picture)
target_compile_options(rldecon_output PRIVATE $<$<CONFIG:Release>:-O1>)
