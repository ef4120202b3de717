#include <algorithm>
#include <limits>

#include "kernels/cuda/fused_lengths.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::gpu_checks {
namespace {

using verify::relative_l2;

float* samples_of(Stack& stack) { return stack.mutable_view().data; }

void update_on_host(const kernels::UpdateRule& rule, StackView back_projection) {
  for (Index i = 0; i < back_projection.shape.size(); ++i) {
    kernels::update_voxel(rule, i, back_projection.data[i]);
  }
}

/// Every launch of an iteration once, at the least cost. A support always comes with a weight.
double update_error(const Workload& workload, bool has_support) {
  EngineRig rig(workload, CudaEngine::fused);
  const Stack ratio = random_stack(workload.image, 1);
  Stack estimate = random_stack(rig.volume_shape(), 2);
  Stack weight = random_stack(rig.volume_shape(), 3);
  float* image = rig.put(ratio);
  float* volume = rig.put_volume(estimate);
  rig.convolver().update(image, {volume, has_support ? rig.put_volume(weight) : nullptr}, true);
  update_on_host({samples_of(estimate), has_support ? samples_of(weight) : nullptr},
                 rig.expected_back_projection(ratio));
  return verify::worse(
      relative_l2(rig.get_volume(volume), estimate),
      relative_l2(rig.get(image, workload.image), rig.expected_projection(estimate)));
}

std::string describe_workload(const Workload& job) {
  const bool whole = job.box == job.grid && job.image == job.grid;
  return std::to_string(job.kernels) + " x " + to_string(job.grid) + (whole ? "" : ", in part");
}

Workload whole_grid(Index kernels, Shape grid) { return {kernels, grid, grid, grid}; }

}  // namespace

double convolution_error(const Workload& workload, CudaEngine kind) {
  EngineRig rig(workload, kind);
  FullGridConvolver& convolver = rig.convolver();
  const Shape shape = rig.volume_shape();
  // Partly negative, so that the rule's floor has work to do.
  const Stack ratio = random_stack(workload.image, 1, -0.5, 1.5);
  const Stack correction = rig.expected_back_projection(ratio);
  Stack estimate = random_stack(shape, 2);
  Stack weight = random_stack(shape, 3);
  Stack previous = random_stack(shape, 4);
  Stack momentum = random_stack({}, 5);

  float* volume = rig.put_volume(estimate);
  float* image = rig.put(ratio);
  convolver.project(volume, image);
  double worst = relative_l2(rig.get(image, workload.image), rig.expected_projection(estimate));
  const auto expect = [&](StackView actual, StackView expected) {
    worst = verify::worse(worst, relative_l2(actual, expected));
  };

  float* other = rig.put_volume(weight);
  convolver.back_project(rig.put(ratio), other);
  expect(rig.get_volume(other), correction);

  const kernels::UpdateRule rule{volume, rig.put_volume(weight), rig.put_volume(previous),
                                 rig.put(momentum)};
  image = rig.put(ratio);
  convolver.update(image, rule, true);
  update_on_host(
      {samples_of(estimate), samples_of(weight), samples_of(previous), samples_of(momentum)},
      correction);
  expect(rig.get_volume(rule.previous), previous);
  expect(rig.get(image, workload.image), rig.expected_projection(estimate));

  constexpr float kNoFloor = -std::numeric_limits<float>::infinity();
  convolver.update(rig.put(ratio), {.estimate = volume, .lowest_correction = kNoFloor}, false);
  update_on_host({.estimate = samples_of(estimate), .lowest_correction = kNoFloor}, correction);
  expect(rig.get_volume(volume), estimate);
  return worst;
}

GpuChecks convolution_checks(CudaEngine engine) {
  GpuChecks checks;
  const auto add = [&](const Workload& job, double (*measure)(const Workload&, CudaEngine)) {
    checks.push_back(
        {"convolving " + describe_workload(job), engine, [=] { return measure(job, engine); }});
  };
  if (engine == CudaEngine::cufft) {
    for (const Shape grid : {Shape{1, 48, 70}, Shape{1, 63, 105}, Shape{1, 1, 1}, Shape{1, 1, 30},
                             Shape{1, 18, 1}, Shape{5, 6, 1}, Shape{6, 1, 9}, Shape{6, 10, 15}}) {
      add(whole_grid(5, grid), convolution_error);
    }
    add({3, {1, 64, 90}, {1, 21, 33}, {1, 50, 77}}, convolution_error);
    add({1, {12, 20, 27}, {9, 20, 11}, {5, 13, 27}}, convolution_error);
    return checks;
  }
  add(whole_grid(3, {1, 64, 128}), convolution_error);
  add({4, {1, 256, 512}, {1, 37, 251}, {1, 201, 475}}, convolution_error);
  // Six pairs of planes, in three groups of blocks.
  add(whole_grid(11, {1, 64, 64}), convolution_error);
  add({3, {1, 64, 1080}, {1, 6, 1001}, {1, 9, 1080}}, convolution_error);
  return checks;
}

GpuChecks fused_length_checks(const kernels::FusedLength& entry) {
  const Index whole = entry.length();
  const Index other = kernels::kFusedLengths[0].length();
  GpuChecks checks;
  // The second size is a support, for which the butterflies are pruned.
  for (const Index used : {whole, whole / entry.outer * 2 - 7}) {
    // Few rows keep the long rows cheap. Three kernels give a block of columns two pairs.
    for (const Workload& job : {Workload{3, {1, other, whole}, {1, 6, used}, {1, other, whole}},
                                Workload{3, {1, whole, other}, {1, used, 9}, {1, whole, other}}}) {
      checks.push_back({"convolving " + describe_workload(job), CudaEngine::fused,
                        [=] { return update_error(job, /*has_support=*/used < whole); }});
    }
  }
  return checks;
}

}  // namespace rldecon::gpu_checks
