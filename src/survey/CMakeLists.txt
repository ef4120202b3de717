# Measures of frames and PSFs, from which --auto chooses. They need no file library.
rldecon_sources_here(sources)
add_library(rldecon_survey STATIC ${sources})
target_link_libraries(rldecon_survey PUBLIC rldecon_core PRIVATE rldecon_verify OpenMP::OpenMP_CXX)
