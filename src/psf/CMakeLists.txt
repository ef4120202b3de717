# The arithmetic of making and resampling PSFs. It knows no files and no flags.
rldecon_sources_here(sources)
add_library(rldecon_psf STATIC ${sources})
target_link_libraries(rldecon_psf PUBLIC rldecon_core PRIVATE OpenMP::OpenMP_CXX)
