# The option table needs no file library, so that Python's solver module can use it too.
file(GLOB sources CONFIGURE_DEPENDS options/*.cpp)
add_library(rldecon_job_options STATIC ${sources})
target_link_libraries(rldecon_job_options
  PUBLIC rldecon_core fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_compile_options(rldecon_job_options PRIVATE $<$<CONFIG:Release>:-O1>)

# Takes a recording from its files, through plans, to its outputs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp choosing/*.cpp sinks/*.cpp)
add_library(rldecon_job STATIC ${sources})
target_link_libraries(rldecon_job
  PUBLIC rldecon_job_options rldecon_io
  PRIVATE rldecon_picture rldecon_spectrum_file rldecon_survey rldecon_verify Threads::Threads)
# The time goes in the engines and the writers, so optimising this harder would only slow the build.
target_compile_options(rldecon_job PRIVATE $<$<CONFIG:Release>:-O1>)
