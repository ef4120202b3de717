#include <cstddef>
#include <cstdint>

#include "tests/fuzz/properties.hpp"

// libFuzzer's entry point. The build names the check that it runs.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rldecon::fuzz::RLDECON_FUZZ_CHECK({reinterpret_cast<const char*>(data), size});
  return 0;
}
