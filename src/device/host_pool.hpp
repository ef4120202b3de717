#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "src/base/arithmetic.hpp"
#include "src/device/compute_device.hpp"

namespace rldecon {

/// Host arrays of one size that a device copies into. They are used again and again, because
/// pinning memory is slow, freeing it waits for the GPU, and fresh pages must be zeroed.
template <class T>
class HostPool {
 public:
  HostPool(ComputeDevice& device, Index count)
      : device_(&device), floats_(divide_rounding_up(count * Index{sizeof(T)}, sizeof(float))) {}

  /// Uninitialised. Any thread may drop it, which gives it back, also after the pool has gone.
  std::shared_ptr<T> take() {
    std::unique_lock lock(spare_->mutex);
    std::shared_ptr<float> block;
    if (!spare_->blocks.empty()) {
      block = std::move(spare_->blocks.back());
      spare_->blocks.pop_back();
    }
    lock.unlock();
    if (!block) block = device_->allocate_host(static_cast<std::size_t>(floats_));
    return {reinterpret_cast<T*>(block.get()), [spare = spare_, block](T* /*array*/) {
              const std::scoped_lock guard(spare->mutex);
              spare->blocks.push_back(block);
            }};
  }

 private:
  struct Spare {
    std::mutex mutex;
    std::vector<std::shared_ptr<float>> blocks;
  };

  ComputeDevice* device_;
  Index floats_;
  std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
};

}  // namespace rldecon
