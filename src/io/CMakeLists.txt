# Reading and writing images.
find_package(TIFF REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(pugixml REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(MATIO_INCLUDE_DIR matio.h REQUIRED)
find_library(MATIO_LIBRARY matio REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(rldecon_io STATIC ${sources})
target_include_directories(rldecon_io SYSTEM
                           PUBLIC ${HDF5_INCLUDE_DIRS}
                           PRIVATE ${MATIO_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR})
target_link_libraries(rldecon_io
                      PUBLIC rldecon_core ${HDF5_C_LIBRARIES}
                      PRIVATE TIFF::TIFF ZLIB::ZLIB pugixml::pugixml nlohmann_json::nlohmann_json
                              ${MATIO_LIBRARY} ${DEFLATE_LIBRARY} OpenMP::OpenMP_CXX)
