# PSF spectra on disk: the HDF5 format, and the cache made of it.
rldecon_sources_here(sources)
add_library(rldecon_spectrum_file STATIC ${sources})
target_link_libraries(rldecon_spectrum_file PUBLIC rldecon_io PRIVATE OpenMP::OpenMP_CXX)
