// How GpuDevice gathers the pointwise passes of a batch's frames into shared launches.
#include <algorithm>
#include <tuple>

#include "src/device/cuda/gpu_device.hpp"

namespace rldecon::cuda {
namespace {

/// All that the passes of one launch have in common.
auto launch_key(const GpuDevice::Pass& pass) {
  const std::size_t type =
      std::visit([](const auto& kind) { return kind.index(); }, pass.operation);
  const auto& [rows, columns, spans] = pass.extent;
  return std::tuple(pass.operation.index(), type, rows, columns, spans);
}

}  // namespace

void GpuDevice::for_each_frame(std::size_t frames, const std::function<void(std::size_t)>& queue) {
  const auto finish = [this] {
    holding_ = nullptr;
    launch_held();
  };
  try {
    for (std::size_t frame = 0; frame < frames; ++frame) {
      holding_ = &held_[frame % held_.size()];
      queue(frame);
    }
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void GpuDevice::queue_pass(const Pass& pass) {
  if (holding_ == nullptr) return launch_passes({&pass, 1});
  holding_->push_back(pass);
}

void GpuDevice::launch_held() {
  std::vector<Pass> alike;
  while (true) {
    // The frame with the most to do leads, so that it catches up with those that skip a pass.
    const auto& leader = *std::ranges::max_element(held_, {}, &std::deque<Pass>::size);
    if (leader.empty()) return;
    const auto key = launch_key(leader.front());
    alike.clear();
    for (std::deque<Pass>& passes : held_) {
      if (passes.empty() || launch_key(passes.front()) != key) continue;
      alike.push_back(passes.front());
      passes.pop_front();
    }
    launch_passes(alike);
  }
}

}  // namespace rldecon::cuda
