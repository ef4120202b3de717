#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "rldecon/plan.hpp"

// Phrases that several messages use.
namespace rldecon {

/// "1 frame", "2 frames".
inline std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "12.3 ms", "4.56 s", "7 min 5 s" or "2 h 10 min".
inline std::string describe_seconds(double seconds) {
  if (seconds < 1) return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 0.01 ? 2 : 1);
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

/// "cpu (its name; avx512, 8 threads): no CUDA driver is installed".
inline std::string describe(const EngineInfo& engine) {
  const DeviceChoice& choice = engine.device;
  const std::string detail =
      choice.device.kind == DeviceKind::cpu ? counted(engine.threads, "thread") : engine.reason;
  return fmt::format("{} ({}; {}{}{}): {}", to_string(choice.device), choice.name, engine.name,
                     detail.empty() ? "" : ", ", detail, choice.reason);
}

}  // namespace rldecon
