rldecon_add_tests(rldecon_io_tests rldecon_io rldecon_verify)
target_sources(rldecon_io_tests PRIVATE ../fuzz/properties.cpp)
target_compile_definitions(rldecon_io_tests
                           PRIVATE RLDECON_FUZZ_SEEDS="${PROJECT_SOURCE_DIR}/tests/fuzz/seeds")

add_executable(rldecon_io_probe probe/probe.cpp)
target_link_libraries(rldecon_io_probe PRIVATE rldecon_io)
