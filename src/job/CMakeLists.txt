# The planner needs no file library, so that Python's solver module can use it too.
file(GLOB sources CONFIGURE_DEPENDS planner/*.cpp)
add_library(rldecon_planner STATIC ${sources})
target_link_libraries(rldecon_planner PUBLIC rldecon_options PRIVATE OpenMP::OpenMP_CXX)
target_compile_options(rldecon_planner PRIVATE $<$<CONFIG:Release>:-O1>)

# Takes a recording from its files, through plans, to its outputs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp choosing/*.cpp psf_making/*.cpp sinks/*.cpp)
add_library(rldecon_job STATIC ${sources})
target_link_libraries(rldecon_job
  PUBLIC rldecon_planner rldecon_output
  PRIVATE rldecon_picture rldecon_psf rldecon_spectrum_file rldecon_verify
          OpenMP::OpenMP_CXX Threads::Threads)
# The time goes in the engines and the writers, so optimising this harder would only slow the build.
target_compile_options(rldecon_job PRIVATE $<$<CONFIG:Release>:-O1>)
