#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "rldecon/error.hpp"
#include "src/formats/mat/v5.hpp"

// Any bytes are accepted or refused, within the fuzzer's limits of time and memory. The outline
// reads a file, so it has a target of its own.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rldecon::io::File file(::memfd_create("input", 0), "input");
  file.write(0, std::as_bytes(std::span(data, size)));
  try {
    const rldecon::io::MatV5Outline outline(std::move(file));
    for (std::size_t position = 0;; ++position) outline.check_variable(position);
  } catch (const rldecon::InputError&) {
    return 0;
  }
}
