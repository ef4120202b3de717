#include "src/verify/selftest.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/names.hpp"
#include "rldecon/plan.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/positions.hpp"
#include "src/verify/reference.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::verify {
namespace {

/// A correct float32 result has an error near 1e-6 here, and a misplaced pixel gives more than
/// 1e-2.
constexpr double kRoundingTolerance = 1e-5;
/// Momentum, the fast method and the total-variation quotient amplify rounding. The check of
/// momentum also compares two float32 results.
constexpr double kAmplifiedTolerance = 1e-4;
/// This many iterations are enough for every buffer to be reused, and for momentum to take effect.
constexpr int kCheckedIterations = 4;

/// The inputs of each function that measures an error.
struct Trial {
  Plan& plan;
  const Options& options;
  const Simulation& simulation;
  StackView frame;

  [[nodiscard]] Stack result() const {
    plan.run(frame, {.iterations = kCheckedIterations});
    return plan.volume();
  }
};

double against_float64(const Trial& trial) {
  Reference reference(trial.simulation.psf(), trial.frame.shape, trial.options);
  reference.start(trial.frame);
  reference.iterate(kCheckedIterations);
  return relative_l2(trial.result(), reference.volume());
}

double against_portable_cpu(const Trial& trial) {
  Options options = trial.options;
  options.device = {DeviceKind::cpu};
  options.simd = Simd::portable;
  options.cuda_engine = CudaEngine::automatic;
  Plan plan(trial.simulation.psf(), trial.frame.shape, options);
  return relative_l2(trial.result(), Trial{plan, options, trial.simulation, trial.frame}.result());
}

double adjoint_gap(const Trial& trial) {
  const PlanOutline& outline = trial.plan.outline();
  const Stack whole = read_all(trial.simulation.specimen());
  Stack specimen(outline.volume);
  for_each_point(outline.volume, [&](Point at) {
    specimen.mutable_view()(at.z, at.y, at.x) =
        whole.view()(at.z, outline.corner.y + at.y, outline.corner.x + at.x);
  });
  const double forward = inner_product(trial.plan.project(specimen), trial.frame);
  return std::abs(inner_product(specimen, trial.plan.back_project(trial.frame)) / forward - 1);
}

double lost_light(const Trial& trial) {
  return std::abs(total(trial.result()) / total(trial.frame) - 1);
}

double against_itself(const Trial& trial) { return relative_l2(trial.result(), trial.result()); }

/// The frame shares its batch with a bad one and a dimmer one, and takes another place in it.
double against_a_batch(const Trial& trial) {
  const Stack alone = trial.result();
  Stack bad(trial.frame);
  bad.mutable_view().data[0] = NAN;
  Stack dim(trial.frame);
  for (float& pixel : dim.mutable_view().samples()) pixel /= 3;
  const auto outcomes = trial.plan.run_batch({dim.view(), bad.view(), trial.frame},
                                             {.iterations = kCheckedIterations});
  if (outcomes[1].error.empty()) throw Error("a frame with NaN was not refused");
  return relative_l2(trial.plan.volume(2), alone);
}

struct Case {
  std::string name;
  Scene scene;
  Options options;
  double (*measure)(const Trial&) = against_float64;
  double tolerance = kRoundingTolerance;
};

std::vector<Case> view_cases(SelftestScope scope) {
  const Scene scene{.volume = {5, 160, 190}};
  const Scene small_psf{.volume = scene.volume, .psf_shape = Shape{5, 131, 150}};
  const Options apart{.background = static_cast<float>(scene.background),
                      .support = Simulation(scene).disc(),
                      .views = Views::on,
                      .batch = 3};
  Options overlapping = apart;
  overlapping.support = Disc{70, 100, 60};
  Options fast = apart;
  fast.method = Method::fast;
  std::vector<Case> cases{
      {"views", scene, apart},
      {"views that overlap and wrap", scene, overlapping},
      {"views that leave the frame", small_psf, overlapping},
      {"views, adjoint identity", scene, overlapping, adjoint_gap},
      {"views, the fast method", scene, fast, against_float64, kAmplifiedTolerance},
      {"views, the same in a batch", scene, fast, against_a_batch, 0}};
  if (scope == SelftestScope::quick) return cases;
  const Scene camera{.volume = {3, 2048, 2048}};
  cases.push_back({"views", camera, apart});
  cases.back().options.support = Simulation(camera).disc();
  return cases;
}

std::vector<Case> full_grid_cases(SelftestScope scope) {
  const Scene prime{.volume = {3, 61, 97}};
  const Scene square{.volume = {3, 128, 128}};
  const Scene small_psf{.volume = prime.volume, .psf_shape = Shape{3, 20, 31}, .fill_frame = true};
  const Scene stack{.volume = {12, 30, 41}, .model = Model::volume};
  const Scene small_3d_psf{
      .volume = stack.volume, .model = Model::volume, .psf_shape = Shape{7, 12, 13}};
  const auto background = static_cast<float>(prime.background);

  std::vector<Case> cases;
  for (const Scene& scene : {prime, square}) {
    for (const auto& [name, convention] : names_of(Convention{})) {
      cases.push_back({std::string(name), scene, {.psf = {.convention = convention}}});
    }
    cases.push_back({"background and support",
                     scene,
                     {.background = background, .support = Simulation(scene).disc()}});
    cases.push_back({"adjoint identity", scene, {}, adjoint_gap});
    cases.push_back({"light is conserved", scene, {}, lost_light});
    cases.push_back({"a second run is the same", scene, {}, against_itself, 0});
    cases.push_back({"momentum and TV, against the CPU",
                     scene,
                     {.accelerate = true, .tv_weight = 0.002F},
                     against_portable_cpu,
                     kAmplifiedTolerance});
    cases.push_back(
        {"the fast method", scene, {.method = Method::fast}, against_float64, kAmplifiedTolerance});
  }
  cases.push_back({"the same in a batch", square, {.batch = 3}, against_a_batch, 0});
  cases.push_back({"one pixel", {.volume = {1, 1, 1}}, {}});
  cases.push_back({"padded", small_psf, {}});
  cases.push_back({"smaller PSF, wrapped", small_psf, {.boundary = Boundary::wrap}});
  cases.push_back({"z-stack, wrapped", stack, {.psf = {.model = Model::volume}}});
  cases.push_back({"z-stack, padded", small_3d_psf, {.psf = {.model = Model::volume}}});
  if (scope == SelftestScope::quick) return cases;

  for (const Shape shape : {Shape{2, 9, 2049}, Shape{5, 540, 640}, Shape{3, 2048, 2048}}) {
    cases.push_back({"centered", {.volume = shape}, {}});
  }
  // The fused engine has separate code for each length, so each is checked as a row and as a
  // column.
  const Index shortest = kernels::kFusedLengths[0].length();
  for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
    cases.push_back({"centered", {.volume = {3, shortest, entry.length()}}, {}});
    if (entry.length() == shortest) continue;
    cases.push_back({"centered", {.volume = {3, entry.length(), shortest}}, {}});
  }
  return cases;
}

std::vector<CudaEngine> engines_to_check(Device device, CudaEngine wanted, const Case& test) {
  const Scene& scene = test.scene;
  if (device.kind == DeviceKind::cpu) return {wanted};
  std::vector<CudaEngine> engines;
  if (wanted != CudaEngine::fused) engines.push_back(CudaEngine::cufft);
  if (wanted != CudaEngine::cufft && test.options.views != Views::on &&
      kernels::is_fused_length(scene.volume.height) &&
      kernels::is_fused_length(scene.volume.width)) {
    engines.push_back(CudaEngine::fused);
  }
  return engines;
}

Check run_case(const Case& test) {
  Check check{.name = test.name + " " + to_string(test.scene.volume),
              .error = std::numeric_limits<double>::infinity(),
              .tolerance = test.tolerance};
  try {
    const Simulation simulation(test.scene);
    const Stack frame = simulation.frame();
    Plan plan(simulation.psf(), frame.shape(), test.options);
    check.engine = plan.engine().name;
    check.error = test.measure({plan, test.options, simulation, frame});
  } catch (const Error& error) {
    check.failure = error.what();
  }
  return check;
}

}  // namespace

std::vector<Check> selftest(const Options& hardware, SelftestScope scope,
                            const std::function<void(const Check&)>& on_check) {
  const Device device = choose_device(hardware.device).device;
  std::vector<Check> checks;
  std::vector<Case> cases = full_grid_cases(scope);
  for (Case& test : cases) test.options.views = Views::off;
  if (device.kind == DeviceKind::cpu || hardware.cuda_engine != CudaEngine::fused)
    std::ranges::move(view_cases(scope), std::back_inserter(cases));
  for (Case& test : cases) {
    test.options.device = device;
    test.options.threads = hardware.threads;
    test.options.simd = hardware.simd;
    for (const CudaEngine engine : engines_to_check(device, hardware.cuda_engine, test)) {
      test.options.cuda_engine = engine;
      checks.push_back(run_case(test));
      if (on_check) on_check(checks.back());
    }
  }
  return checks;
}

std::string to_string(const Check& check) {
  constexpr int kEngineColumn = 10;
  constexpr int kNameColumn = 48;
  std::ostringstream text;
  text << (check.passed() ? "ok    " : "FAIL  ") << std::left << std::setw(kEngineColumn)
       << check.engine << std::setw(kNameColumn) << check.name;
  if (!check.failure.empty()) return text.str() + check.failure;
  text << std::scientific << std::setprecision(1) << check.error << " (limit " << check.tolerance
       << ")";
  return text.str();
}

}  // namespace rldecon::verify
