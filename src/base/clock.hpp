#pragma once

#include <chrono>

namespace rldecon {

/// The wall-clock time that work() takes.
template <class Work>
double seconds_taken(Work&& work) {
  const auto begun = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
}

}  // namespace rldecon
