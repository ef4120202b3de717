#include <algorithm>
#include <complex>

#include "rldecon/rldecon.hpp"
#include "src/device/any_stack.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/reference.hpp"
#include "src/verify/simulation.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/cuda/gpu/engine_rig.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::gpu_checks {
namespace {

/// What the project promises once a background, a support or padding is involved.
constexpr double kPromisedWithOptions = 1e-4;
/// Momentum and the total-variation quotient amplify rounding.
constexpr double kAmplifiedRounding = 1e-3;

/// A simulated frame and everything needed to run it.
struct Job {
  verify::Simulation simulation;
  Stack psf = read_all(simulation.psf());
  Stack frame = simulation.frame();
  Options options;
  RunOptions run;

  [[nodiscard]] Options on_gpu(CudaEngine engine) const {
    Options chosen = options;
    chosen.device = {DeviceKind::cuda};
    chosen.cuda_engine = engine;
    return chosen;
  }
  [[nodiscard]] Options on_cpu() const {
    Options chosen = options;
    chosen.device = {DeviceKind::cpu};
    return chosen;
  }
};

double against_reference(const Job& job, CudaEngine engine) {
  return verify::relative_l2(
      deconvolve(job.frame, job.psf, job.on_gpu(engine), job.run),
      verify::reference_deconvolve(job.frame, job.psf, job.options, job.run));
}

/// Two frames in a row, so that what a plan carries over counts too.
double against_cpu(const Job& job, CudaEngine engine) {
  Plan gpu(job.psf, job.frame.shape(), job.on_gpu(engine));
  Plan cpu(job.psf, job.frame.shape(), job.on_cpu());
  double worst = 0;
  for (int frame = 0; frame < (std::holds_alternative<WarmStart>(job.run.start) ? 2 : 1); ++frame) {
    const RunResult actual = gpu.run(job.frame, job.run);
    const RunResult expected = cpu.run(job.frame, job.run);
    if (actual.iterations != expected.iterations ||
        actual.divergence.size() != expected.divergence.size()) {
      return 1;
    }
    for (std::size_t i = 0; i < actual.divergence.size(); ++i) {
      worst = verify::worse(worst, std::abs(actual.divergence[i] / expected.divergence[i] - 1));
    }
  }
  return verify::worse(worst, verify::relative_l2(gpu.volume(), cpu.volume()));
}

double from_spectrum(const Job& job, CudaEngine engine) {
  Plan plan(transform_psf(planes_of(job.psf), job.options, job.frame.shape()), job.frame.shape(),
            job.on_gpu(engine));
  plan.run(job.frame, job.run);
  return verify::relative_l2(
      plan.volume(), verify::reference_deconvolve(job.frame, job.psf, job.options, job.run));
}

/// The first volume is still on its way while the plan works on a second frame.
double overlapped_read_differs(const Job& job, CudaEngine engine) {
  Options options = job.on_gpu(engine);
  options.overlap_transfers = true;
  Plan plan(job.psf, job.frame.shape(), options);
  plan.run(job.frame, job.run);
  const Stack expected = plan.volume();
  Stack first = plan.host_stack(plan.volume_shape());
  Stack second = plan.host_stack(plan.volume_shape());
  const auto wait_for_first = plan.read_volume_async(first.mutable_view());
  plan.run(job.frame, {.iterations = 1});
  const auto wait_for_second = plan.read_volume_async(second.mutable_view());
  plan.synchronize();
  wait_for_first();
  wait_for_second();
  return verify::same_bits(first, expected) && verify::same_bits(second, plan.volume()) ? 0 : 1;
}

/// Three frames in a batch, of which one is bad, against the good ones alone.
double batch_differs(const Job& job, CudaEngine engine) {
  Options options = job.on_gpu(engine);
  options.batch = 3;
  options.overlap_uploads = true;
  Plan plan(job.psf, job.frame.shape(), options);
  const Stack other = random_stack(job.frame.shape(), 2, 10, 30);
  Stack bad(job.frame.view());
  bad.mutable_view().data[0] = NAN;
  const auto outcomes = plan.run_batch({other.view(), bad.view(), job.frame.view()}, job.run);
  const auto is_alike = [&](Index place, StackView frame) {
    return verify::same_bits(plan.volume(place),
                             deconvolve(frame, job.psf, job.on_gpu(engine), job.run));
  };
  return !outcomes[1].error.empty() && is_alike(0, other) && is_alike(2, job.frame) ? 0 : 1;
}

/// The frame, the PSF, the start and the result in the caller's GPU memory, against the host's.
double gpu_buffers_differ(const Job& job, CudaEngine engine) {
  const auto fetched = [](const CardStack& stack) { return read_all(planes_of(stack.view())); };
  Plan from_host(job.psf, job.frame.shape(), job.on_gpu(engine));
  const Stack start = random_stack(from_host.volume_shape(), 2, 1, 5);
  const RunResult expected = from_host.run(job.frame, {.iterations = 2, .start = planes_of(start)});

  const CardStack psf(0, job.psf);
  const CardStack frame(0, job.frame);
  CardStack volume(0, start);
  Plan plan(planes_of(psf.view()), job.frame.shape(), job.on_gpu(engine));
  const RunResult actual = plan.run(frame, {.iterations = 2, .start = volume.view()});
  plan.read_volume(volume.mutable_view());
  const bool same = verify::same_bits(fetched(volume), from_host.volume()) &&
                    verify::same_bits(fetched(frame), job.frame) &&
                    actual.background == expected.background &&
                    actual.saturated_pixels == expected.saturated_pixels &&
                    fingerprint(psf.view()) == fingerprint(job.psf, 0);
  return same ? 0 : 1;
}

}  // namespace

GpuChecks awkward_shape_checks() {
  GpuChecks checks;
  for (const Shape shape : {Shape{3, 61, 97}, Shape{2, 9, 2049}, Shape{2, 540, 640}}) {
    for (const auto& [name, convention] : names_of(Convention{})) {
      checks.push_back({std::string(name) + " " + to_string(shape), CudaEngine::cufft,
                        [shape, chosen = convention] {
                          Job job{verify::Simulation({.volume = shape})};
                          job.options.psf.convention = chosen;
                          job.run.iterations = 3;
                          return against_reference(job, CudaEngine::cufft);
                        }});
    }
  }
  return checks;
}

GpuChecks option_checks(CudaEngine engine) {
  // The fused engine is slow on the test double, so it gets fewer iterations.
  const bool fused = engine == CudaEngine::fused;
  const int iterations = fused ? 5 : 20;
  const verify::Scene wrapped{.volume = fused ? Shape{3, 64, 128} : Shape{3, 44, 60}};
  const verify::Scene padded{
      .volume = {3, 44, 60}, .psf_shape = Shape{3, 31, 21}, .fill_frame = true};
  const auto level = static_cast<float>(wrapped.background);

  GpuChecks checks;
  const auto add = [&](const std::string& name, const verify::Scene& scene,
                       double (*measure)(const Job&, CudaEngine), double tolerance,
                       std::function<void(Job&, const Stack& image)> choose) {
    const auto run_job = [=] {
      Job job{verify::Simulation(scene)};
      job.options.psf.model = scene.model;
      job.run.iterations = iterations;
      Stack image = random_stack(job.frame.shape(), 1, -level, 2 * level);
      for (float& value : image.mutable_view().samples()) value = std::max(value, 0.0F);
      if (choose) choose(job, image);
      return measure(job, engine);
    };
    checks.push_back({name, engine, run_job, tolerance});
  };

  add("padding and a background", padded, against_reference, kPromisedWithOptions,
      [=](Job& job, const Stack&) { job.options.background = level; });
  add("support and crop", wrapped, against_reference, kPromisedWithOptions,
      [](Job& job, const Stack&) {
        const Disc disc = job.simulation.disc();
        job.options.support = disc;
        job.options.crop =
            Box{{0, static_cast<Index>(disc.y) - 5, static_cast<Index>(disc.x) - 3}, {1, 9, 8}};
      });
  add("background image, mask and saturation", wrapped, against_reference, kPromisedWithOptions,
      [](Job& job, const Stack& image) {
        job.options.background = image.view();
        job.options.mask = image.view();
        job.options.saturation = std::ranges::max(job.frame.view().samples()) / 2;
      });
  add("a stored spectrum", wrapped, from_spectrum, kPromisedAccuracy, {});
  add("momentum and TV", padded, against_cpu, kAmplifiedRounding, [=](Job& job, const Stack&) {
    job.options.background = level;
    job.options.accelerate = true;
    job.options.tv_weight = 0.002F;
  });
  const auto fast = [=](Job& job, const Stack&) {
    job.options.background = level;
    job.options.method = Method::fast;
    job.run.iterations = 15;
  };
  add("the fast method", wrapped, against_reference, kAmplifiedRounding, fast);
  add("the fast method, padded", padded, against_reference, kAmplifiedRounding, fast);
  add("buffers on the GPU", padded, gpu_buffers_differ, 0, [](Job& job, const Stack&) {
    job.options.background = Automatic{};
    job.options.saturation = std::ranges::max(job.frame.view().samples()) / 2;
  });
  if (fused) return checks;

  // The rest happens above the convolutions, so one engine stands for both.
  add("support mask, planes and origin", wrapped, against_reference, kPromisedWithOptions,
      [](Job& job, const Stack& image) {
        job.options.support = image.view();
        job.options.psf.planes = {2, 0};
        job.options.psf.origin = Point{0, 20, 33};
      });
  add("automatic backgrounds and origin", wrapped, against_cpu, kPromisedWithOptions,
      [](Job& job, const Stack&) {
        job.psf = read_all(job.simulation.raw_psf());
        job.options.psf.background = Automatic{};
        job.options.psf.origin = Automatic{};
        job.options.background = Automatic{};
      });
  add("stopping early", wrapped, against_cpu, kPromisedWithOptions, [](Job& job, const Stack&) {
    job.options.track_divergence = true;
    job.run = {.iterations = 200, .stop_tolerance = 0.02};
  });
  add("a warm start", wrapped, against_cpu, kPromisedWithOptions,
      [](Job& job, const Stack&) { job.run.start = WarmStart{}; });
  add("a batch with a bad frame", wrapped, batch_differs, 0, fast);
  add("reading while computing", wrapped, overlapped_read_differs, 0, {});

  verify::Scene stack{.volume = {11, 23, 30}, .model = Model::volume};
  const auto ten_iterations = [](Job& job, const Stack&) { job.run.iterations = 10; };
  add("a z-stack, wrapped", stack, against_reference, kPromisedWithOptions, ten_iterations);
  stack.psf_shape = Shape{6, 9, 12};
  add("a z-stack, padded", stack, against_reference, kPromisedWithOptions, ten_iterations);
  return checks;
}

}  // namespace rldecon::gpu_checks
