# Reading and writing images.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(rldecon_io STATIC ${sources})
target_include_directories(rldecon_io SYSTEM
                           PUBLIC ${HDF5_INCLUDE_DIRS}
                           PRIVATE ${MATIO_INCLUDE_DIR} ${DEFLATE_INCLUDE_DIR} ${LZF_INCLUDE_DIR}
                                   ${BLOSC_INCLUDE_DIR} ${ISAL_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR}
                                   ${XXHASH_INCLUDE_DIR})
target_link_libraries(rldecon_io
                      PUBLIC rldecon_core fmt::fmt-header-only ${HDF5_C_LIBRARIES}
                      PRIVATE PNG::PNG TIFF::TIFF ZLIB::ZLIB pugixml::pugixml
                              nlohmann_json::nlohmann_json ${BLOSC_LIBRARY} ${ISAL_LIBRARY} ${ZSTD_LIBRARY}
                              ${MATIO_LIBRARY} ${DEFLATE_LIBRARY} ${LZF_LIBRARY} OpenMP::OpenMP_CXX)
