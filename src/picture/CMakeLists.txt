# Drawing, PNG encoding and the previews made of them.
rldecon_sources_here(sources)
add_library(rldecon_picture STATIC ${sources})
target_link_libraries(rldecon_picture PUBLIC rldecon_core PRIVATE fmt::fmt-header-only PNG::PNG ZLIB::ZLIB)
