# The libraries that other programs link. Each holds all that it needs, the CUDA runtime
# included, and shows only the symbols of its .map file.
function(rldecon_add_shared_library name archive)
  set(target rldecon_shared_${name})
  set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/${name}.map)
  # CMake wants a source for every library.
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${target} SHARED ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_library(rldecon::${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE -Wl,--whole-archive ${archive} -Wl,--no-whole-archive)
  target_link_options(${target} PRIVATE LINKER:--version-script=${symbols} LINKER:-Bsymbolic-functions)
  # Unloading it would unload OpenMP from under its waiting threads.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LINK_DEPENDS ${symbols}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ${ARGN})
endfunction()

# C++ structs gain members, so a program is tied to the minor version that it was built with.
rldecon_add_shared_library(rldecon rldecon_core OUTPUT_NAME rldecon VERSION ${PROJECT_VERSION}
                           SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(rldecon_shared_rldecon INTERFACE cxx_std_20)

rldecon_add_shared_library(c rldecon_c_api OUTPUT_NAME rldecon_c SOVERSION 1)
