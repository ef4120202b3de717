// When a full disk makes closing a file fail, HDF5 1.10 abandons that file's caches, and offers no
// call that frees them. Handles that we failed to close would not show as leaks anyway, since HDF5
// keeps them in its tables.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }
