target_sources(rldecon_core PRIVATE absent.cpp)
