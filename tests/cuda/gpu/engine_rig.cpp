#include "tests/cuda/gpu/engine_rig.hpp"

#include <algorithm>
#include <complex>
#include <numbers>

#include "src/convolve/cuda/engine.hpp"
#include "src/verify/random.hpp"

namespace rldecon::gpu_checks {
namespace {

/// Kernels are handed over this much too small, so that ignoring the scale shows.
constexpr float kKernelScale = 4;

/// exp(-2 pi i shift f / side) for each frequency f.
std::vector<std::complex<float>> phase_ramp(Index shift, Index side) {
  std::vector<std::complex<float>> ramp;
  ramp.reserve(side);
  for (Index f = 0; f < side; ++f) {
    const double turns = static_cast<double>(shift * f % side) / static_cast<double>(side);
    ramp.emplace_back(std::polar(1.0, -2 * std::numbers::pi * turns));
  }
  return ramp;
}

}  // namespace

Stack random_stack(Shape shape, std::uint64_t seed, double low, double high) {
  verify::Random random{seed};
  Stack stack(shape);
  for (float& value : stack.mutable_view().samples()) {
    value = static_cast<float>(random.uniform(low, high));
  }
  return stack;
}

EngineRig::EngineRig(const Workload& workload, CudaEngine kind, int gpu)
    : job_(workload), engine_(cuda::make_engine(workload, gpu, kind)) {
  verify::Random random{1};
  const Shape grid = job_.grid;
  for (Index kernel = 0; kernel < job_.kernels; ++kernel) {
    // One tap near the origin joins even a small box to a small image; the other wraps around.
    taps_.push_back(
        {{{0, std::min<Index>(kernel % 3, grid.height - 1), 1 % grid.width}, 0.6F},
         {{random.below(grid.depth), random.below(grid.height), random.below(grid.width)}, 0.4F}});
  }
  // Backwards, since the order is the caller's choice.
  for (Index kernel = job_.kernels - 1; kernel >= 0; --kernel) {
    kernel % 3 == 1 ? set_kernel_spectrum(kernel) : set_kernel(kernel);
  }
}

void EngineRig::set_kernel(Index kernel) {
  Stack image(job_.grid);
  for (const Tap& tap : taps_[kernel]) {
    image.mutable_view()(tap.at.z, tap.at.y, tap.at.x) += tap.value / kKernelScale;
  }
  convolver().set_kernel(kernel, image.view().samples(), kKernelScale);
}

void EngineRig::set_kernel_spectrum(Index kernel) {
  const Shape grid = job_.grid;
  const Index stored = grid.width / 2 + 1;
  std::vector<std::complex<float>> bins(grid.depth * grid.height * stored);
  for (const Tap& tap : taps_[kernel]) {
    const auto along_z = phase_ramp(tap.at.z, grid.depth);
    const auto along_y = phase_ramp(tap.at.y, grid.height);
    const auto along_x = phase_ramp(tap.at.x, grid.width);
    for (Index row = 0; row < grid.depth * grid.height; ++row) {
      const auto phase =
          along_z[row / grid.height] * along_y[row % grid.height] * (tap.value / kKernelScale);
      for (Index x = 0; x < stored; ++x) bins[row * stored + x] += phase * along_x[x];
    }
  }
  convolver().set_kernel_spectrum(kernel, bins, kKernelScale);
}

Shape EngineRig::volume_shape() const {
  return {job_.kernels * job_.box.depth, job_.box.height, job_.box.width};
}

template <class Visit>
void EngineRig::for_each_voxel(Visit visit) const {
  const kernels::VolumeLayout layout = convolver().layout();
  const Shape shape = volume_shape();
  Index voxel = 0;
  for (Index z = 0; z < shape.depth; ++z) {
    for (int y = 0; y < shape.height; ++y) {
      for (int x = 0; x < shape.width; ++x) visit(voxel++, layout.offset(z, y, x));
    }
  }
}

float* EngineRig::put(StackView image) {
  const std::size_t bytes = image.samples().size_bytes();
  void* copy = memory_.emplace_back(device().allocate(bytes)).get();
  device().upload(copy, image.data, bytes);
  return static_cast<float*>(copy);
}

float* EngineRig::put_volume(StackView volume) {
  Stack stored({1, 1, convolver().layout().size()});
  float* target = stored.mutable_view().data;
  for_each_voxel([&](Index host, Index device) { target[device] = volume.data[host]; });
  return put(stored);
}

Stack EngineRig::get(const float* image, Shape shape) const {
  Stack copy(shape);
  device().download(copy.mutable_view().data, image, copy.view().samples().size_bytes());
  return copy;
}

Stack EngineRig::get_volume(const float* volume) const {
  const Stack stored = get(volume, {1, 1, convolver().layout().size()});
  Stack copy(volume_shape());
  const float* source = stored.view().data;
  float* target = copy.mutable_view().data;
  for_each_voxel([&](Index host, Index device) { target[host] = source[device]; });
  return copy;
}

template <class Visit>
void EngineRig::for_each_link(Visit visit) const {
  const auto [kernels, grid, box, image] = std::tie(job_.kernels, job_.grid, job_.box, job_.image);
  for (Index row = 0; row < kernels * box.depth * box.height; ++row) {
    const Index slice = row / box.height;
    for (const Tap& tap : taps_[slice / box.depth]) {
      const Index z = (slice % box.depth + tap.at.z) % grid.depth;
      const Index y = (row % box.height + tap.at.y) % grid.height;
      if (z >= image.depth || y >= image.height) continue;
      for (Index from = 0; from < box.width; ++from) {
        const Index x = (from + tap.at.x) % grid.width;
        if (x >= image.width) continue;
        visit(row * box.width + from, (z * image.height + y) * image.width + x, double{tap.value});
      }
    }
  }
}

Stack EngineRig::expected_projection(StackView volume) const {
  std::vector<double> sums(job_.image.size());
  for_each_link(
      [&](Index voxel, Index pixel, double weight) { sums[pixel] += weight * volume.data[voxel]; });
  Stack image(job_.image);
  std::ranges::copy(sums, image.mutable_view().data);
  return image;
}

Stack EngineRig::expected_back_projection(StackView image) const {
  Stack volume(volume_shape());
  float* sums = volume.mutable_view().data;
  for_each_link([&](Index voxel, Index pixel, double weight) {
    sums[voxel] = static_cast<float>(sums[voxel] + weight * image.data[pixel]);
  });
  return volume;
}

}  // namespace rldecon::gpu_checks
