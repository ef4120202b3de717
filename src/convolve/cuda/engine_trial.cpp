#include "src/convolve/cuda/engine_trial.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <random>
#include <sstream>
#include <utility>
#include <vector>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/convolve/grid.hpp"

namespace rldecon::cuda {
namespace {

/// Odd, so that one kernel has no partner, and enough for the volume to outweigh the single image.
constexpr Index kTrialKernels = 7;
constexpr int kTimedUpdates = 3;
/// The accuracy that we promise against float64. Two sound engines differ by under 1e-6 here.
constexpr double kTrialTolerance = 1e-5;
/// So that a batch of views has a whole call of cuFFT and a padded one.
constexpr int kTrialFrames = 3;

struct TrialRun {
  /// Of each frame in turn.
  std::vector<float> projections;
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

/// The same for each view of `job`, given to a convolver of `own`: that job, or its full grid.
void set_trial_patches(Convolver& convolver, const Workload& job, const Workload& own) {
  std::minstd_rand random;
  const auto draw = [&](Index count) { return static_cast<Index>(random() % count); };
  Stack grids({std::max<Index>(std::ssize(own.views), 1), own.grid.height, own.grid.width});
  const auto add = [&](Index view, Point at, float value) {
    if (own.views.empty()) at = at + job.views[std::exchange(view, 0)].corner;
    grids.mutable_view()(view, wrapped(at.y, own.grid.height), wrapped(at.x, own.grid.width)) +=
        value;
  };
  for (Index kernel = 0; kernel < job.kernels; ++kernel) {
    std::ranges::fill(grids.mutable_view().samples(), 0.0F);
    for (Index view = 0; view < std::ssize(job.views); ++view) {
      const auto& [corner, shape] = job.views[view];
      const Point last{0, shape.height - job.box.height, shape.width - job.box.width};
      add(view, {0, draw(last.y + 1), draw(last.x + 1)}, 0.3F);
      // One point aims at the image's middle. If all missed it, only rounding would be compared.
      const Point aim = middle_of(job.image) - middle_of(job.box) - corner;
      add(view, {0, std::clamp<Index>(aim.y, 0, last.y), std::clamp<Index>(aim.x, 0, last.x)},
          0.7F);
    }
    convolver.set_kernel(kernel, grids.view().samples(),
                         1.0F / static_cast<float>(job.views.size()));
  }
}

/// The job without views that has the same operator.
Workload on_full_grid(Workload job) {
  job.grid = job.image;
  if (!job.wraps) {
    // No light may wrap around into the image.
    for (const auto& [corner, shape] : job.views) {
      const auto lengthen = [](Index& grid, Index image, Index start, Index length) {
        grid = std::max({grid, length, start + length, image - start});
      };
      lengthen(job.grid.height, job.image.height, corner.y, shape.height);
      lengthen(job.grid.width, job.image.width, corner.x, shape.width);
    }
    job.grid = {1, fast_length(job.grid.height), fast_length(job.grid.width)};
  }
  job.views.clear();
  return job;
}

/// Takes a weighted update by each faster method, then times plain ones. Volumes come from
/// back-projecting, which gives the same voxels in any engine's layout.
TrialRun run_trial(GpuDevice& device, Convolver& convolver, const Workload& job) {
  const Index pixels = job.image.size();
  const Index voxels = convolver.layout().size();
  std::vector<float> noise(job.batch * pixels);
  std::minstd_rand random;
  std::uniform_real_distribution<float> around_one(0.5F, 1.5F);
  std::ranges::generate(noise, [&] { return around_one(random); });
  const DeviceArray<float> momentum(device, std::vector{0.5F});
  std::vector<DeviceArray<float>> memory;
  const auto floats = [&](Index count) { return memory.emplace_back(device, count).data(); };
  std::vector<Operands> frames(job.batch);
  const auto load_noise = [&](Index i) {
    device.upload(frames[i].image, &noise[i * pixels], float_bytes(pixels));
  };
  const auto update = [&] {
    for (Index i = 0; i < job.batch; ++i) load_noise(i);
    return device.milliseconds_for([&] { convolver.update_batch(frames, true); });
  };

  for (Index i = 0; i < job.batch; ++i) {
    float* weight = floats(voxels);
    frames[i] = {floats(pixels), {floats(voxels), weight, floats(voxels), momentum.data()}};
    for (float* volume : {frames[i].rule.estimate, weight}) {
      load_noise(i);
      convolver.back_project(frames[i].image, volume);
    }
  }
  update();
  for (Operands& frame : frames) frame.rule.fast = {0.5F, 1.5F};
  update();
  for (Operands& frame : frames) frame.rule = {frame.rule.estimate};
  TrialRun run{std::vector<float>(noise.size())};
  if (job.views.empty()) {
    for (int repeat = 0; repeat < kTimedUpdates; ++repeat)
      run.milliseconds = std::min(run.milliseconds, update());
  } else {
    // Views leave the noise in the pixels that they do not reach.
    for (const Operands& frame : frames) {
      device.map(kernels::Fill{frame.image, static_cast<int>(job.image.width), 0},
                 extent_of(job.image));
    }
    convolver.project_batch(frames);
  }
  for (Index i = 0; i < job.batch; ++i)
    device.download(&run.projections[i * pixels], frames[i].image, float_bytes(pixels));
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

std::string two_digits(double value) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::setprecision(2) << value;
  return text.str();
}

TrialVerdict try_views(const Workload& job, int gpu) {
  GpuDevice device(gpu);
  const auto projections_of = [&](const auto& make, const Workload& own) {
    const std::unique_ptr<Convolver> convolver = make(device, own);
    set_trial_patches(*convolver, job, own);
    return run_trial(device, *convolver, job).projections;
  };
  const std::vector<float> expected = projections_of(make_cufft_convolver, on_full_grid(job));
  const double difference = trial_difference(projections_of(make_view_convolver, job), expected);
  return {difference < kTrialTolerance, false,
          "on this GPU lenslet views differ from the full grid by " + two_digits(difference)};
}

TrialVerdict try_fused(const Workload& job, int gpu) {
  TrialRun cufft;
  TrialRun fused;
  bool short_of_memory = false;
  try {
    GpuDevice device(gpu);
    std::unique_ptr<FullGridConvolver> convolver = make_cufft_convolver(device, job);
    short_of_memory = has_shrunk_batches(*convolver);
    set_trial_kernels(*convolver, job);
    cufft = run_trial(device, *convolver, job);
    convolver.reset();
    convolver = make_fused_convolver(device, job);
    set_trial_kernels(*convolver, job);
    fused = run_trial(device, *convolver, job);
  } catch (const OutOfMemory&) {
    return {false, false, "there was no memory to check the fused engine in", true};
  } catch (const DeviceError& error) {
    if (cufft.projections.empty()) throw;
    throw DeviceError("the fused engine failed its check on this GPU; try --engine cufft. " +
                      std::string(error.what()));
  }

  const double difference = trial_difference(fused.projections, cufft.projections);
  const bool agrees = difference < kTrialTolerance;
  const std::string found = agrees ? "agrees with cuFFT and takes " +
                                         two_digits(fused.milliseconds / cufft.milliseconds) +
                                         " of its time"
                                   : "differs from cuFFT by " + two_digits(difference);
  return {agrees, fused.milliseconds < cufft.milliseconds, "on this GPU the fused engine " + found,
          short_of_memory};
}

}  // namespace

Workload trial_workload(const Workload& workload) {
  Workload job = workload;
  job.kernels = std::min(workload.kernels, kTrialKernels);
  if (job.views.empty()) {
    job.image = job.grid;
    job.wraps = true;
  }
  job.batch = job.views.empty() ? 1 : kTrialFrames;
  job.solver_volumes = 3 * job.batch;
  job.solver_bytes = float_bytes(job.batch * job.image.size());
  return job;
}

TrialVerdict try_engines(const Workload& workload, int gpu) {
  if (workload.views.empty()) return try_fused(trial_workload(workload), gpu);
  try {
    return try_views(trial_workload(workload), gpu);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const DeviceError& error) {
    throw DeviceError("lenslet views failed their check on this GPU; try --views off. " +
                      std::string(error.what()));
  }
}

}  // namespace rldecon::cuda
