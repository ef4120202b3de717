#pragma once

#include <vector>

#include "src/device/compute_device.hpp"

namespace rldecon {

/// An array on a device. An empty one has a null data(), which is how the pointwise
/// operations are told that an input is absent.
template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  /// Zeroed.
  DeviceArray(ComputeDevice& device, Index count)
      : memory_(count > 0 ? device.allocate(bytes_of(count)) : nullptr) {}
  DeviceArray(ComputeDevice& device, const std::vector<T>& host)
      : DeviceArray(device, std::ssize(host)) {
    if (!host.empty()) device.upload(data(), host.data(), bytes_of(std::ssize(host)));
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  explicit operator bool() const { return memory_ != nullptr; }

  static std::size_t bytes_of(Index count) { return static_cast<std::size_t>(count) * sizeof(T); }

 private:
  DeviceMemory memory_;
};

inline std::size_t float_bytes(Index count) { return DeviceArray<float>::bytes_of(count); }

/// A row-major stack as the extent of a pointwise operation.
inline kernels::Extent extent_of(Shape shape) {
  return {shape.depth * shape.height, static_cast<int>(shape.width)};
}

}  // namespace rldecon
