# A project of its own, since libFuzzer needs Clang. tests/fuzz/run builds and runs it.
cmake_minimum_required(VERSION 3.22)
project(rldecon_fuzz LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(fmt REQUIRED)
find_package(pugixml REQUIRED)
find_package(nlohmann_json REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(io ${root}/src/formats)
include_directories(${root} ${root}/include)
add_compile_options(-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

add_library(parsers STATIC properties.cpp ${io}/metadata.cpp ${io}/npy/header.cpp
            ${io}/sample_type.cpp ${io}/text.cpp ${io}/tiff/imagej_description.cpp
            ${io}/tiff/ndtiff_index.cpp ${io}/tiff/ome_xml.cpp)
target_link_libraries(parsers PRIVATE fmt::fmt-header-only pugixml::pugixml
                                      nlohmann_json::nlohmann_json)

foreach(parser imagej ndtiff npy ome)
  add_executable(fuzz_${parser} target.cpp)
  target_compile_definitions(fuzz_${parser} PRIVATE RLDECON_FUZZ_CHECK=check_${parser})
  target_link_libraries(fuzz_${parser} PRIVATE parsers)
endforeach()

add_executable(fuzz_mat mat_target.cpp ${io}/file.cpp ${io}/lease.cpp ${io}/mat/v5.cpp
               ${io}/text.cpp)
target_link_libraries(fuzz_mat PRIVATE fmt::fmt-header-only z)
