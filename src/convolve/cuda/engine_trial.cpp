#include "src/convolve/cuda/engine_trial.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <random>
#include <sstream>
#include <vector>

#include "rldecon/error.hpp"
#include "src/convolve/cuda/convolvers.hpp"

namespace rldecon::cuda {
namespace {

/// Odd, so that one kernel has no partner, and enough for the volume to outweigh the single image.
constexpr Index kTrialKernels = 7;
constexpr int kTimedUpdates = 3;
/// The accuracy that we promise against float64. Two sound engines differ by under 1e-6 here.
constexpr double kTrialTolerance = 1e-5;

struct TrialRun {
  std::vector<float> projection;
  float milliseconds = std::numeric_limits<float>::infinity();
};

/// Two points apiece: the spectrum is then full, and a shifted or flipped kernel shows.
void set_trial_kernels(FullGridConvolver& convolver, const Workload& job) {
  std::minstd_rand random;  // The default seed gives both engines the same kernels.
  std::vector<float> image(static_cast<std::size_t>(job.grid.size()));
  for (Index kernel = 0; kernel < job.kernels; ++kernel) {
    std::ranges::fill(image, 0.0F);
    for (const float value : {0.3F, 0.7F}) image[random() % image.size()] += value;
    convolver.set_kernel(kernel, image, 1);
  }
}

/// Takes a weighted update by each faster method, then times plain ones. Volumes come from
/// back-projecting, which gives the same voxels in either engine's layout.
TrialRun run_trial(GpuDevice& device, FullGridConvolver& convolver, const Workload& job,
                   const std::vector<float>& noise) {
  const std::size_t image_bytes = noise.size() * sizeof(float);
  const auto volume_bytes = static_cast<std::size_t>(convolver.layout().size()) * sizeof(float);
  const DeviceMemory image_memory = device.allocate(image_bytes);
  const DeviceMemory estimate = device.allocate(volume_bytes);
  const DeviceMemory weight = device.allocate(volume_bytes);
  const DeviceMemory previous = device.allocate(volume_bytes);
  const DeviceMemory momentum = device.allocate(sizeof(float));
  auto* image = as<float>(image_memory);

  set_trial_kernels(convolver, job);
  for (const DeviceMemory* volume : {&estimate, &weight}) {
    device.upload(image, noise.data(), image_bytes);
    convolver.back_project(image, as<float>(*volume));
  }
  device.map(kernels::Fill{as<float>(momentum), 1, 0.5F}, {});
  const kernels::UpdateRule plain{as<float>(estimate)};
  for (const kernels::FastStep fast : {kernels::FastStep{}, kernels::FastStep{0.5F, 1.5F}}) {
    device.upload(image, noise.data(), image_bytes);
    convolver.update(image,
                     {.estimate = plain.estimate,
                      .weight = as<float>(weight),
                      .previous = as<float>(previous),
                      .factor = as<float>(momentum),
                      .fast = fast},
                     true);
  }

  TrialRun run{std::vector<float>(noise.size())};
  for (int repeat = 0; repeat < kTimedUpdates; ++repeat) {
    device.upload(image, noise.data(), image_bytes);
    run.milliseconds = std::min(
        run.milliseconds, device.milliseconds_for([&] { convolver.update(image, plain, true); }));
  }
  device.download(run.projection.data(), image, image_bytes);
  return run;
}

double trial_difference(const std::vector<float>& actual, const std::vector<float>& expected) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected[i];
    error += (actual[i] - wanted) * (actual[i] - wanted);
    size += wanted * wanted;
  }
  return std::sqrt(error / size);
}

}  // namespace

Workload trial_workload(const Workload& workload) {
  return {std::min(workload.kernels, kTrialKernels),
          workload.grid,
          workload.box,
          workload.grid,
          3,
          static_cast<std::size_t>(workload.grid.size()) * sizeof(float)};
}

TrialVerdict try_engines(const Workload& workload, int gpu) {
  std::vector<float> noise(static_cast<std::size_t>(workload.grid.size()));
  std::minstd_rand random;
  std::uniform_real_distribution<float> around_one(0.5F, 1.5F);
  std::ranges::generate(noise, [&] { return around_one(random); });
  const Workload job = trial_workload(workload);

  TrialRun cufft;
  TrialRun fused;
  bool short_of_memory = false;
  try {
    GpuDevice device(gpu);
    std::unique_ptr<FullGridConvolver> convolver = make_cufft_convolver(device, job);
    short_of_memory = has_shrunk_batches(*convolver);
    cufft = run_trial(device, *convolver, job, noise);
    convolver.reset();
    fused = run_trial(device, *make_fused_convolver(device, job), job, noise);
  } catch (const OutOfMemory&) {
    return {false, false, "there was no memory to check the fused engine in", true};
  } catch (const DeviceError& error) {
    if (cufft.projection.empty()) throw;
    throw DeviceError("the fused engine failed its check on this GPU; try --engine cufft. " +
                      std::string(error.what()));
  }

  const double difference = trial_difference(fused.projection, cufft.projection);
  TrialVerdict verdict{difference < kTrialTolerance, fused.milliseconds < cufft.milliseconds};
  std::ostringstream summary;
  summary.imbue(std::locale::classic());
  summary << std::setprecision(2) << "on this GPU the fused engine ";
  if (verdict.fused_agrees) {
    summary << "agrees with cuFFT and takes " << fused.milliseconds / cufft.milliseconds
            << " of its time";
  } else {
    summary << "differs from cuFFT by " << difference;
  }
  verdict.summary = summary.str();
  verdict.short_of_memory = short_of_memory;
  return verdict;
}

}  // namespace rldecon::cuda
