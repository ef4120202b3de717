# The functions of job.h. They have a library of their own, so that rldecon.h needs no file library.
rldecon_sources_here(sources)
add_library(rldecon_c_job STATIC ${sources})
target_link_libraries(rldecon_c_job PRIVATE rldecon_job rldecon_c_api)
target_compile_definitions(rldecon_c_job PRIVATE RLDECON_VERSION="${PROJECT_VERSION}")
# The time goes in the libraries, so optimising this layer would only slow the build.
target_compile_options(rldecon_c_job PRIVATE -O0)

# The search path is the installed one for the same reason as the command's.
rldecon_add_shared_library(job rldecon_c_job OUTPUT_NAME rldecon_job SOVERSION 1
                           BUILD_WITH_INSTALL_RPATH ON)
if(RLDECON_SANITIZE)
  # Only programs that were built without the sanitizer test it.
  set_target_properties(rldecon_c_job rldecon_shared_job PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
