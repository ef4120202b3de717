# The option table needs no file library, so that Python's solver module can use it too.
rldecon_sources_here(sources)
add_library(rldecon_options STATIC ${sources})
target_link_libraries(rldecon_options
  PUBLIC rldecon_core fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_compile_options(rldecon_options PRIVATE $<$<CONFIG:Release>:-O1>)
