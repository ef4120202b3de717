#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rldecon/options.hpp"

namespace rldecon::verify {

struct Check {
  std::string name;
  /// The engine that ran it, as in EngineInfo. Empty if no plan could be made.
  std::string engine;
  /// A relative error; infinite if the result is not finite or there is none.
  double error = 0;
  double tolerance = 0;
  /// The message of the exception that the check threw, or empty if there was none.
  std::string failure;

  [[nodiscard]] bool passed() const { return error <= tolerance; }
};

enum class SelftestScope {
  quick,  ///< sides of 256 pixels at most
  full,   ///< also camera sizes, and each power of two up to 4096 along both axes
};

/// Checks the device of `hardware`, with its threads, instruction set and CUDA engine, against the
/// float64 reference. On a GPU, CudaEngine::automatic checks both engines, and views count as
/// cuFFT's. Each result also goes to `on_check` as soon as it is known. Throws DeviceError if the
/// device is unavailable.
std::vector<Check> selftest(const Options& hardware, SelftestScope scope = SelftestScope::full,
                            const std::function<void(const Check&)>& on_check = {});

/// Formats the check as one line, without a newline.
std::string to_string(const Check& check);

}  // namespace rldecon::verify
