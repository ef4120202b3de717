# Takes a recording from its files, through plans, to its outputs.
rldecon_sources_here(sources)
add_library(rldecon_job STATIC ${sources})
target_link_libraries(rldecon_job
  PUBLIC rldecon_core rldecon_io
  PRIVATE rldecon_spectrum_file rldecon_verify Threads::Threads)
