#include <algorithm>
#include <cmath>
#include <thread>

#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::gpu_checks {
namespace {

constexpr Shape kSmallGrid{1, 30, 42};

EngineRig small_rig() { return {{3, kSmallGrid, kSmallGrid, kSmallGrid}, CudaEngine::cufft}; }

double reduction_error(Shape shape) {
  EngineRig rig = small_rig();
  Stack expected = random_stack(shape, 1);
  float* image = rig.put(expected);
  const DeviceMemory result = rig.device().allocate(sizeof(double));
  rig.device().reduce(kernels::AddBackground{{nullptr, 1}, image, static_cast<int>(shape.width)},
                      extent_of(shape), static_cast<double*>(result.get()));
  for (float& value : expected.mutable_view().samples()) value += 1;

  double largest = 0;
  rig.device().download(&largest, result.get(), sizeof(largest));
  const double maximum_error = std::abs(largest / std::ranges::max(expected.view().samples()) - 1);
  const double sum_error =
      std::abs(rig.device().sum(image, shape.size()) / verify::total(expected) - 1);
  return verify::worse(verify::relative_l2(rig.get(image, shape), expected),
                       verify::worse(maximum_error, sum_error));
}

/// Each copy must see the fill before it and not the one after.
double overlapped_copy_differs() {
  constexpr Shape kShape{1, 300, 1000};
  constexpr int kCopies = 3;
  EngineRig rig = small_rig();
  ComputeDevice& device = rig.device();
  float* image = rig.put(Stack(kShape));
  std::vector<Stack::Storage> copies;
  std::vector<std::function<void()>> waits;
  for (int i = 0; i <= kCopies; ++i) {
    device.await_downloads();
    device.map(kernels::Fill{image, kShape.width, static_cast<float>(i + 1)}, extent_of(kShape));
    if (i == kCopies) break;
    copies.push_back(device.allocate_host(kShape.size()));
    waits.push_back(device.download_async(copies[i].get(), image, kShape.size() * sizeof(float)));
  }
  // The first copy is read as soon as its own wait ends, and the others after the computing.
  Index right = 0;
  for (int i = 0; i < kCopies; ++i) {
    std::thread(waits[i]).join();
    right +=
        std::count(copies[i].get(), copies[i].get() + kShape.size(), static_cast<float>(i + 1));
    device.synchronize();
  }
  return right == kCopies * kShape.size() ? 0 : 1;
}

double reused_upload_differs() {
  EngineRig rig = small_rig();
  float* image = rig.put(Stack(kSmallGrid));
  Stack pinned(kSmallGrid, rig.device().allocate_host(kSmallGrid.size()));
  const std::span<float> samples = pinned.mutable_view().samples();
  std::ranges::fill(samples, 1.0F);
  rig.device().upload(image, samples.data(), samples.size_bytes());
  std::ranges::fill(samples, 2.0F);
  return rig.device().sum(image, kSmallGrid.size()) == kSmallGrid.size() ? 0 : 1;
}

/// The frames' passes are of one type, but must not share a launch.
double unequal_frames_differ() {
  EngineRig rig = small_rig();
  float* image = rig.put(Stack(kSmallGrid));
  const kernels::Extent extents[] = {{1, 5}, {2, 5}, {1, 9}};
  rig.device().for_each_frame(std::size(extents), [&](std::size_t frame) {
    rig.device().map(kernels::Fill{image + 100 * frame, 10, 1}, extents[frame]);
  });
  return rig.device().sum(image, kSmallGrid.size()) == 5 + 10 + 9 ? 0 : 1;
}

}  // namespace

GpuChecks plumbing_checks() {
  constexpr CudaEngine kEither = CudaEngine::cufft;
  constexpr double kDoubleRounding = 1e-12;
  GpuChecks checks{{"overlapped copies keep their order", kEither, overlapped_copy_differs, 0},
                   {"an upload's source is free on return", kEither, reused_upload_differs, 0},
                   {"frames keep their own extents", kEither, unequal_frames_differ, 0}};
  // One shape has more rows than a reduction has blocks, and one has a row that takes many blocks.
  for (const Shape shape :
       {Shape{}, Shape{1, 61, 97}, Shape{1, 700, 3}, Shape{1, 1100, 130}, Shape{1, 1, 70001}}) {
    checks.push_back({"reducing " + to_string(shape), kEither,
                      [shape] { return reduction_error(shape); }, kDoubleRounding});
  }
  return checks;
}

}  // namespace rldecon::gpu_checks
