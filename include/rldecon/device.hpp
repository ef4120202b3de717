#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rldecon {

enum class DeviceKind { automatic, cpu, cuda };

struct Device {
  DeviceKind kind = DeviceKind::automatic;
  /// Which GPU, for DeviceKind::cuda.
  int index = 0;
  bool operator==(const Device&) const = default;
};

/// Reads "auto", "cpu", "cuda" or "cuda:I". Throws InputError.
Device parse_device(std::string_view text);
std::string to_string(const Device& device);

struct DeviceChoice {
  /// Never automatic.
  Device device;
  /// The processor's or the GPU's own name.
  std::string name;
  /// Why this one: "requested", "no CUDA driver is installed".
  std::string reason;
};

/// Resolves `automatic` to the first usable GPU, or else the CPU.
/// Throws DeviceError if a GPU was asked for and cannot be had.
DeviceChoice choose_device(Device requested);

struct CardInfo {
  int index = 0;
  std::string name;
  /// The same in every process, whichever GPUs are visible to it.
  std::string uuid;
};

/// The GPUs that a plan can be made on. Without a driver there are none.
std::vector<CardInfo> usable_cards();

}  // namespace rldecon
