# The Python package: laid out in the build folder for the tests, and installed into the wheel.
if(RLDECON_CORE_ONLY)
  message(FATAL_ERROR "The Python package holds the command, so it needs RLDECON_CORE_ONLY=OFF")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter
             OPTIONAL_COMPONENTS Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT TARGET Python::Module)
  message(FATAL_ERROR "rldecon needs the headers of ${Python_EXECUTABLE}\n"
                      "  On Debian or Ubuntu:  sudo apt install python3-dev\n")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(layout ${PROJECT_BINARY_DIR}/python)
set(packages_table ${PROJECT_SOURCE_DIR}/scripts/requirements/system.txt)
set(sample ${PROJECT_SOURCE_DIR}/data/frame.tif ${PROJECT_SOURCE_DIR}/data/psf.tif)

# Makes rldecon._NAME of the folder NAME, linked with the libraries that follow.
function(rldecon_add_python_module name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  nanobind_add_module(_${name} STABLE_ABI NB_DOMAIN rldecon NB_SUPPRESS_WARNINGS ${sources})
  target_link_libraries(_${name} PRIVATE ${ARGN})
  # Other extensions bring their own CUDA and C++ runtimes, which must not be mixed with ours.
  target_link_options(_${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/module.map)
  set_target_properties(_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${layout}/rldecon
                        BUILD_WITH_INSTALL_RPATH ON)
endfunction()
rldecon_add_python_module(core rldecon_planner OpenMP::OpenMP_CXX)
rldecon_add_python_module(files rldecon_commands rldecon_job rldecon_spectrum_file)

get_directory_property(targets BUILDSYSTEM_TARGETS)
set(binding_library ${targets})
list(FILTER binding_library INCLUDE REGEX "^nanobind")
target_compile_options(${binding_library} PRIVATE -w)
if(RLDECON_SANITIZE)
  set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS ${RLDECON_UNOPTIMISED})
endif()

if(SKBUILD)
  install(TARGETS _core _files rldecon_shared_job LIBRARY DESTINATION rldecon NAMELINK_SKIP)
  install(FILES ${packages_table} DESTINATION _rldecon_launcher)
  install(FILES ${sample} DESTINATION rldecon/napari/sample)
else()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py *.pyi *.yaml)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(MAKE_DIRECTORY ${layout}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${layout}/${source} SYMBOLIC)
  endforeach()
  file(COPY ${sample} DESTINATION ${layout}/rldecon/napari/sample)
  file(CREATE_LINK ${packages_table} ${layout}/_rldecon_launcher/system.txt SYMBOLIC)
endif()
