#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "src/core/engine.hpp"

// All that the rest of the library knows of CUDA. A build without it links absent.cpp.
namespace rldecon::cuda {

struct Card {
  std::string name;
  /// Why this build cannot use it, or empty if it can.
  std::string obstacle;
};

struct Survey {
  /// By device index.
  std::vector<Card> cards;
  /// Why there are none: "no CUDA driver is installed".
  std::string why_none;
};

/// Never throws for want of a driver or a card.
Survey survey();

/// The least device memory that `workload` runs in, as far as is known without a card.
std::size_t least_bytes(const Workload& workload);

/// Throws DeviceError, OutOfMemory with the bytes that the whole workload needs, or InputError if
/// `kind` cannot do this grid.
std::unique_ptr<Engine> make_engine(const Workload& workload, int card, CudaEngine kind);

}  // namespace rldecon::cuda
