# Compares the engines with TensorFlow, or with a saved output, and names the cause of a difference.
rldecon_sources_here(sources)
add_library(rldecon_crosscheck STATIC ${sources})
target_link_libraries(rldecon_crosscheck PUBLIC rldecon_verify PRIVATE rldecon_options)

# The Python helper is compiled into the program as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS run_saved_model.py)
file(READ run_saved_model.py helper)
file(CONFIGURE OUTPUT run_saved_model.inc CONTENT "R\"python(@helper@)python\"\n" @ONLY)
target_include_directories(rldecon_crosscheck PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
