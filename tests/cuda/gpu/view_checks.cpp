#include <algorithm>
#include <cfloat>
#include <cmath>

#include "src/base/box.hpp"
#include "src/verify/compare.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/cuda/gpu/view_job.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::gpu_checks {
namespace {

/// The faster methods and total variation amplify rounding, as in the selftest.
constexpr double kAmplifiedOnViews = 1e-4;

/// More frames than one launch takes, of which one overflows, against some of them alone.
double views_batch_differs() {
  constexpr int kFrames = kernels::kFramesPerLaunch + 3;
  ViewJob job(2, 1, 2, 4, kFrames);
  job.options.method = Method::fast;
  job.options.background = Automatic{};
  job.options.batch = 1;
  job.run.iterations = 2;
  // Only a frame with a background has that summed, so this one has fewer passes than the others.
  for (float& pixel : job.images[0].mutable_view().samples().first(ViewJob::kFrame.size() / 2))
    pixel = 0;
  for (float& pixel : job.images[6].mutable_view().samples()) pixel = pixel < 70 ? 0 : FLT_MAX;
  Plan alone = job.plan();
  job.options.batch = kFrames;
  Plan together = job.plan();
  std::vector<AnyStackView> frames;
  for (const Stack& image : job.images) frames.emplace_back(image.view());
  if (together.run_batch(frames, job.run)[6].error.empty()) return 1;
  for (const int place : {0, 1, 7, 8, kFrames - 4, kFrames - 1}) {
    alone.run(job.images[place], job.run);
    if (!verify::same_bits(alone.volume(), together.volume(place))) return 1;
  }
  return 0;
}

}  // namespace

ViewJob::ViewJob(Index depths, Index lenslets_down, Index lenslets_across, double radius,
                 int frames)
    : psf({depths, kFrame.height, kFrame.width}),
      options{.background = 10.0F,
              .support = Disc{25, 33, radius},
              .track_divergence = true,
              .device = {DeviceKind::cuda},
              .views = Views::on} {
  const Stack light = random_stack(psf.shape(), 1, 0.2, 1);
  for_each_point({{}, {depths, lenslets_down, lenslets_across}}, [&](Point at) {
    const Point corner{at.z, 1 + at.y * kFrame.height / lenslets_down + at.z * at.y % 3,
                       1 + at.x * kFrame.width / lenslets_across + at.z * at.x % 2};
    for_each_point({corner, {1, 2, 2}}, [&](Point spot) {
      psf.mutable_view()(spot.z, spot.y, spot.x) = light.view()(spot.z, spot.y, spot.x);
    });
  });
  // Light everywhere keeps the ratio far from a quotient of rounding errors.
  for (int i = 0; i < frames; ++i) images.push_back(random_stack(kFrame, 2 + i, 40, 100 + 10 * i));
}

double ViewJob::error() const {
  Plan views = plan();
  if (views.outline().views == 0) return 1;
  Options on_cpu = options;
  on_cpu.device = {DeviceKind::cpu};
  on_cpu.views = Views::off;
  Plan full(psf.view(), kFrame, on_cpu);

  Stack bad(kFrame);
  std::ranges::fill(bad.mutable_view().samples(), NAN);
  std::vector<AnyStackView> frames;
  for (const Stack& image : images) frames.emplace_back(image.view());
  frames.emplace(frames.begin() + 1, bad.view());
  double worst = 0;
  for (Index first = 0; first < std::ssize(frames); first += views.outline().batch) {
    const Index end = std::min(first + views.outline().batch, std::ssize(frames));
    const auto outcomes = views.run_batch({frames.begin() + first, frames.begin() + end}, run);
    for (Index i = first; i < end; ++i) {
      const auto& [result, refusal] = outcomes[i - first];
      if (refusal.empty() == (i == 1)) return 1;
      if (i == 1) continue;
      const RunResult expected = full.run(std::get<StackView>(frames[i]), run);
      worst = verify::worse(worst, verify::relative_l2(views.volume(i - first), full.volume()));
      if (expected.divergence.empty()) continue;
      worst =
          verify::worse(worst, std::abs(result.divergence.back() / expected.divergence.back() - 1));
    }
  }
  return worst;
}

GpuChecks view_checks() {
  GpuChecks checks;
  const auto add = [&](const std::string& name, std::function<double()> measure,
                       double tolerance = kPromisedAccuracy) {
    checks.push_back({"views " + name, CudaEngine::cufft, std::move(measure), tolerance});
  };
  add("apart, with a short last batch", [] {
    ViewJob job(4, 2, 2, 6, 4);
    job.options.batch = 4;
    return job.error();
  });
  // Both sides of the product exceed what a block holds at once.
  add("that overlap and wrap, 14 x 16", [] { return ViewJob(14, 4, 4, 8, 1).error(); });
  add("beyond the frame, masked and saturated", [] {
    ViewJob job(3, 2, 3, 17, 2);
    Stack mask = random_stack(ViewJob::kFrame, 9);
    for (float& value : mask.mutable_view().samples()) value = value < 0.1F ? 0 : 1;
    job.options.boundary = Boundary::pad;
    job.options.support = Disc{20, 22, 17};
    job.options.mask = mask.view();
    job.options.saturation = 95.0F;
    return job.error();
  });
  add("wider than the frame, as tf", [] {
    ViewJob job(2, 1, 2, 0, 1);
    job.options = {
        .psf = {.convention = Convention::tf}, .device = {DeviceKind::cuda}, .views = Views::on};
    return job.error();
  });
  for (const Method method : {Method::momentum, Method::fast}) {
    add(
        method == Method::fast ? "with the fast method" : "with momentum and TV",
        [method] {
          ViewJob job(3, 2, 2, 6, 3);
          job.options.method = method;
          job.options.tv_weight = method == Method::fast ? 0 : 0.002F;
          job.run.iterations = 6;
          return job.error();
        },
        kAmplifiedOnViews);
  }
  add("the same in any batch", views_batch_differs, 0);
  return checks;
}

}  // namespace rldecon::gpu_checks
