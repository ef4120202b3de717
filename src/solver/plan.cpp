#include <algorithm>

#include "rldecon/plan.hpp"

#include "rldecon/error.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/plan_state.hpp"

namespace rldecon {
namespace {

void require_shape(Shape given, Shape wanted, const std::string& what) {
  if (given != wanted) {
    throw InputError(what + " is " + to_string(given) + ", but the plan's is " + to_string(wanted));
  }
}

RunResult run_alone(Plan& plan, const AnyStackView& frame, const RunOptions& options) {
  FrameOutcome outcome = std::move(plan.run_batch({frame}, options).front());
  require(outcome.error.empty(), outcome.error);
  return std::move(outcome.result);
}

}  // namespace

PlanOutline outline_plan(Shape psf, Shape frame, const Options& options) {
  check_options(psf, frame, options);
  return PlanInternals::outline({psf, whole_kernel(psf, options.psf)}, frame, options);
}

PlanOutline PlanInternals::outline(const KernelSurvey& kernels, Shape frame,
                                   const Options& options) {
  const auto& [psf, part, sparse] = kernels;
  const Point origin = sparse ? sparse->origin
                       : std::holds_alternative<Automatic>(options.psf.origin)
                           ? part.corner + stated_origin(part.shape, options.psf)
                           : stated_origin(psf, options.psf);
  return PlanDesign(kernels, origin, frame, options).outline;
}

KernelSurvey PlanInternals::survey(const PlaneSource& psf, Shape frame, const Options& options) {
  check_options(psf.shape, frame, options);
  const Box part = border_matters(psf.shape, options.psf, frame, options.boundary)
                       ? lit_part(psf, options.psf)
                       : whole_kernel(psf.shape, options.psf);
  return {psf.shape, part,
          may_use_views(options)
              ? sparse_psf(without_hot_pixels(psf, frame, options), part, options)
              : nullptr};
}

std::optional<Plan> PlanInternals::on_views(const KernelSurvey& kernels, Shape frame,
                                            const Options& options) {
  const cuda::KeepCurrentGpu keep;
  if (!kernels.sparse) return std::nullopt;
  PlanDesign design(kernels, kernels.sparse->origin, frame, options);
  // A GPU's free memory shows only on trying. A caller that chose the batch can choose again.
  const bool may_retreat = design.device.device.kind == DeviceKind::cuda &&
                           options.views == Views::automatic && options.batch == 0;
  try {
    if (!design.has_sound_views(options)) return std::nullopt;
    auto state = std::make_unique<Plan::State>(std::move(design), options);
    if (options.warn) std::ranges::for_each(kernels.sparse->warnings, options.warn);
    state->make_solvers(load_kernels(*state->engine.convolver, state->design.geometry,
                                     *kernels.sparse, *state->design.patches, options.psf),
                        options);
    return Plan(std::move(state));
  } catch (const OutOfMemory&) {
    if (!may_retreat) throw;
    if (options.warn)
      options.warn("lenslet views do not fit the GPU's free memory, so the full grid is used.");
    return std::nullopt;
  }
}

Plan::Plan(std::unique_ptr<State> state) : state_(std::move(state)) {}

Plan::Plan(const PlaneSource& psf, Shape frame, const Options& options) {
  const cuda::KeepCurrentGpu keep;
  KernelSurvey survey = PlanInternals::survey(psf, frame, options);
  if (std::optional<Plan> plan = PlanInternals::on_views(survey, frame, options)) {
    *this = std::move(*plan);
    return;
  }
  survey.sparse.reset();
  std::vector<double> gains;
  {
    PsfKernels kernels(without_hot_pixels(psf, frame, options), survey.part, options);
    state_ = std::make_unique<State>(PlanDesign(survey, kernels.origin(), frame, options), options);
    gains = load_kernels(*state_->engine.convolver, state_->design.geometry, kernels, psf_origin(),
                         options.psf);
  }
  state_->make_solvers(gains, options);
}

Plan::Plan(StackView psf, Shape frame, const Options& options)
    : Plan(planes_of(psf), frame, options) {}

Plan::Plan(const SpectrumSource& spectrum, Shape frame, const Options& options) {
  const cuda::KeepCurrentGpu keep;
  Options stored = options;
  stored.psf = spectrum.options;
  check_options(spectrum.psf_shape, frame, stored);
  check_spectrum(spectrum);
  KernelSurvey survey{spectrum.psf_shape, whole_kernel(spectrum.psf_shape, stored.psf),
                      may_use_views(stored) ? sparse_psf(spectrum, stored) : nullptr};
  if (std::optional<Plan> plan = PlanInternals::on_views(survey, frame, stored)) {
    *this = std::move(*plan);
    return;
  }
  survey.sparse.reset();
  state_ = std::make_unique<State>(PlanDesign(survey, spectrum.origin, frame, stored), stored);
  state_->make_solvers(
      load_kernels(state_->engine.full_grid(), state_->design.geometry, spectrum, options.threads),
      stored);
}

Plan::Plan(Plan&& other) noexcept = default;
Plan& Plan::operator=(Plan&& other) noexcept = default;
Plan::~Plan() = default;

const PlanOutline& Plan::outline() const { return state_->design.outline; }

Point Plan::psf_origin() const { return state_->design.origin; }

EngineInfo Plan::engine() const {
  const Engine& engine = state_->engine;
  return {state_->design.device, engine.convolver->name(), engine.reason, engine.device->threads(),
          engine.device->bytes_held()};
}

RunResult Plan::run(StackView frame, const RunOptions& options) {
  return run_alone(*this, frame, options);
}

RunResult Plan::run(CardStackView frame, const RunOptions& options) {
  return run_alone(*this, frame, options);
}

std::vector<FrameOutcome> Plan::run_batch(const std::vector<AnyStackView>& frames,
                                          const RunOptions& options) {
  const cuda::KeepCurrentGpu keep;
  std::vector<FrameOutcome> outcomes;
  for (const auto& [run, error] : PlanInternals::queue_runs(*this, frames, options)) {
    try {
      outcomes.push_back({run ? run->result() : RunResult{}, error});
    } catch (const InputError& overflow) {
      state_->solvers[outcomes.size()]->discard_result();
      outcomes.push_back({.error = overflow.what()});
    }
  }
  return outcomes;
}

void Plan::start(StackView frame, const Start& start) { start_batch({frame}, start); }

void Plan::start(CardStackView frame, const Start& start) { start_batch({frame}, start); }

void Plan::start_batch(const std::vector<AnyStackView>& frames, const Start& start) {
  const cuda::KeepCurrentGpu keep;
  const std::vector<std::string> errors = state_->start(frames, {.start = start});
  Solver::ensure_projected(state_->started);
  for (const std::string& error : errors) require(error.empty(), error);
}

void Plan::iterate(int count) {
  const cuda::KeepCurrentGpu keep;
  state_->require_idle();
  std::array<Solver*, kLargestBatch> batch{};
  std::size_t size = 0;
  bool any_started = false;
  for (const std::unique_ptr<Solver>& solver : state_->solvers) {
    any_started = any_started || solver->started();
    if (solver->started() && !solver->nothing_to_fit()) batch[size++] = solver.get();
  }
  if (!any_started) throw InputError(State::kNoEstimate);
  Solver::iterate({batch.data(), size}, count, /*last=*/false);
}

void Plan::synchronize() {
  const cuda::KeepCurrentGpu keep;
  state_->engine.device->synchronize();
}

void Plan::read_plane(Index z, std::span<float> plane, Index frame) {
  const cuda::KeepCurrentGpu keep;
  const Shape shape = volume_shape();
  if (z < 0 || z >= shape.depth || std::ssize(plane) != shape.plane_size()) {
    throw InputError("a volume of " + to_string(shape) + " has no plane " + std::to_string(z) +
                     " of " + std::to_string(plane.size()) + " samples");
  }
  state_->started_solver(frame).read_planes(z, 1, plane.data());
}

void Plan::read_volume(MutableStackView volume, Index frame) {
  const cuda::KeepCurrentGpu keep;
  require_shape(volume.shape, volume_shape(), "the volume");
  state_->started_solver(frame).read_planes(0, volume.shape.depth, volume.data);
}

void Plan::read_volume(MutableCardStackView volume, Index frame) {
  const cuda::KeepCurrentGpu keep;
  require_shape(volume.shape, volume_shape(), "the volume");
  state_->admit(volume, "the volume");
  state_->started_solver(frame).read_to_gpu(volume.data);
}

Stack Plan::volume(Index frame) {
  Stack volume(volume_shape());
  read_volume(volume.mutable_view(), frame);
  return volume;
}

PlaneSource Plan::volume_planes(Index frame) {
  return {volume_shape(),
          [this, frame](Index z, std::span<float> plane) { read_plane(z, plane, frame); }};
}

std::function<void()> Plan::read_volume_async(MutableStackView volume, Index frame) {
  const cuda::KeepCurrentGpu keep;
  require_shape(volume.shape, volume_shape(), "the volume");
  return state_->started_solver(frame).read_async(volume.data);
}

Stack Plan::host_stack(Shape shape) {
  const cuda::KeepCurrentGpu keep;
  return {shape, state_->engine.device->allocate_host(static_cast<std::size_t>(shape.size()))};
}

Stack Plan::project(StackView volume) {
  const cuda::KeepCurrentGpu keep;
  state_->require_idle();
  require_shape(volume.shape, volume_shape(), "the volume");
  check_finite(volume, "the volume");
  return state_->solvers.front()->project(volume);
}

Stack Plan::back_project(StackView frame) {
  const cuda::KeepCurrentGpu keep;
  state_->require_idle();
  require_shape(frame.shape, state_->design.geometry.frame(), "the frame");
  check_finite(frame, "the frame");
  return state_->solvers.front()->back_project(frame);
}

ComputeDevice& PlanInternals::device(Plan& plan) { return *plan.state_->engine.device; }

QueuedRun PlanInternals::queue_run(Plan& plan, StackView frame, const RunOptions& options) {
  return queue_runs(plan, std::array{AnyStackView(frame)}, options).front().accepted();
}

void PlanInternals::read_model(Plan& plan, MutableStackView frame) {
  require_shape(frame.shape, plan.state_->design.geometry.frame(), "the frame");
  plan.state_->started_solver(0).read_model(frame.data);
}

bool PlanInternals::mask_damps_voxels(Plan& plan) {
  double boost = 0;
  device(plan).download(&boost, plan.state_->setup->largest_boost.data(), sizeof boost);
  return boost > kernels::kLargestMaskBoost;
}

DeviceVolume PlanInternals::result(Plan& plan, const Box& box, Index frame) {
  return plan.state_->started_solver(frame).result_in(box);
}

Stack deconvolve(StackView frame, StackView psf, const Options& options, const RunOptions& run) {
  Plan plan(psf, frame.shape, options);
  plan.run(frame, run);
  return plan.volume();
}

}  // namespace rldecon
