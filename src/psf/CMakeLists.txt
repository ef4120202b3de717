# The arithmetic of making and resampling PSFs. It reads no files and parses no flags.
rldecon_sources_here(sources)
add_library(rldecon_psf STATIC ${sources})
target_link_libraries(rldecon_psf PUBLIC rldecon_core PRIVATE OpenMP::OpenMP_CXX)
