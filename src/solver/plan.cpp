#include "rldecon/plan.hpp"

#include "rldecon/error.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/convolve/cpu/engine.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/solver/rim_inspector.hpp"
#include "src/solver/solver.hpp"

namespace rldecon {
namespace {

PlanOutline outline_of(const Geometry& geometry, const Options& options, Device device) {
  const bool on_host = device.kind == DeviceKind::cpu;
  const Workload workload = Solver::workload(geometry, options, on_host);
  return {geometry.volume_shape(), geometry.output.corner, geometry.grid(), geometry.boundary,
          on_host ? cpu::least_bytes(workload, cpu::kernel_set_for(options.simd), options.threads)
                  : cuda::least_bytes(workload)};
}

Engine engine_for(const Geometry& geometry, const Options& options, Device device) {
  const bool on_host = device.kind == DeviceKind::cpu;
  const Workload workload = Solver::workload(geometry, options, on_host);
  return on_host ? cpu::make_engine(workload, cpu::kernel_set_for(options.simd), options.threads)
                 : cuda::make_engine(workload, device.index, options.cuda_engine);
}

/// Naming a CUDA engine asks for a GPU, so that the CPU never runs in its place.
DeviceChoice device_for(const Options& options) {
  if (options.cuda_engine == CudaEngine::automatic) return choose_device(options.device);
  if (options.device.kind == DeviceKind::cpu) {
    throw InputError("--engine chooses among the CUDA engines, but the device is the CPU");
  }
  DeviceChoice choice = choose_device(options.device);
  // Where there is no GPU to be had, asking for the first throws the reason.
  return choice.device.kind == DeviceKind::cuda ? choice : choose_device({DeviceKind::cuda});
}

void require_shape(Shape given, Shape wanted, const std::string& what) {
  if (given != wanted) {
    throw InputError(what + " is " + to_string(given) + ", but the plan's is " + to_string(wanted));
  }
}

class RaisedFlag {
 public:
  explicit RaisedFlag(bool& flag) : flag_(flag) { flag_ = true; }
  RaisedFlag(const RaisedFlag&) = delete;
  RaisedFlag& operator=(const RaisedFlag&) = delete;
  ~RaisedFlag() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

PlanOutline outline_plan(Shape psf, Shape frame, const Options& options) {
  check_options(psf, frame, options);
  return PlanInternals::outline(psf, whole_kernel(psf, options.psf), frame, options);
}

PlanOutline PlanInternals::outline(Shape psf, const Box& part, Shape frame,
                                   const Options& options) {
  const Point origin = std::holds_alternative<Automatic>(options.psf.origin)
                           ? part.corner + stated_origin(part.shape, options.psf)
                           : stated_origin(psf, options.psf);
  return outline_of(Geometry(psf, part, origin, frame, options), options,
                    device_for(options).device);
}

struct Plan::State {
  State(Shape psf_shape, const Box& part, Point psf_origin, Shape frame, const Options& options)
      : psf(options.psf),
        origin(psf_origin),
        geometry(psf_shape, part, origin, frame, options),
        device(device_for(options)),
        outline(outline_of(geometry, options, device.device)),
        engine(engine_for(geometry, options, device.device)),
        rim(options, frame, geometry.output) {}

  Solver& started_solver() {
    if (!solver->started()) throw InputError("the plan has no estimate: run or start it first");
    return *solver;
  }

  void require_idle() const {
    if (!running) return;
    throw InputError("a progress function may read its plan's volume, but not change it");
  }

  /// Readies the engine to use the caller's memory.
  void admit(CardStackView stack, const std::string& what) {
    const Device holder{DeviceKind::cuda, stack.card};
    if (holder != device.device) {
      throw InputError(what + " is on " + to_string(holder) + ", but the plan is on " +
                       to_string(device.device) + ". Move one of them.");
    }
    check_on_gpu(stack, what);
    engine.device->await_caller();
  }

  void start(const AnyStackView& frame, const RunOptions& options) {
    require_idle();
    check_run_options(options, psf, solver->tracks_divergence());
    if (const auto* image = std::get_if<CardStackView>(&frame)) admit(*image, "the frame");
    if (const auto* volume = std::get_if<CardStackView>(&options.start)) {
      admit(*volume, "the starting volume");
    }
    solver->start(frame, options.start);
  }

  QueuedRun queue_run(const AnyStackView& frame, const RunOptions& options) {
    start(frame, options);
    const RaisedFlag until_done(running);
    QueuedRun queued(*engine.device, *solver, options);
    if (rim.is_watching() && queued.is_finite() && !queued.is_dark()) {
      rim.judge({outline.volume, [this](Index z, std::span<float> plane) {
                   solver->read_planes(z, 1, plane.data());
                 }});
    }
    return queued;
  }

  RunResult run(const AnyStackView& frame, const RunOptions& options) {
    const QueuedRun queued = queue_run(frame, options);
    try {
      return queued.result();
    } catch (const InputError&) {
      solver->discard_result();
      throw;
    }
  }

  void start_stepping(const AnyStackView& frame, const Start& first_estimate) {
    start(frame, {.start = first_estimate});
    solver->ensure_projected();
  }

  PsfOptions psf;
  Point origin;
  Geometry geometry;
  DeviceChoice device;
  PlanOutline outline;
  Engine engine;
  std::unique_ptr<Solver> solver;
  RimInspector rim;
  bool running = false;
};

Plan::Plan(const PlaneSource& psf, Shape frame, const Options& options) {
  check_options(psf.shape, frame, options);
  std::vector<double> gains;
  {
    const Box part = border_matters(psf.shape, options.psf, frame, options.boundary)
                         ? lit_part(psf, options.psf)
                         : whole_kernel(psf.shape, options.psf);
    PsfKernels kernels(without_hot_pixels(psf, frame, options), part, options);
    state_ = std::make_unique<State>(psf.shape, part, kernels.origin(), frame, options);
    gains = load_kernels(*state_->engine.convolver, state_->geometry, kernels, state_->origin,
                         options.psf);
  }
  state_->solver = std::make_unique<Solver>(state_->engine, state_->geometry, options, gains);
}

Plan::Plan(StackView psf, Shape frame, const Options& options)
    : Plan(planes_of(psf), frame, options) {}

Plan::Plan(const SpectrumSource& spectrum, Shape frame, const Options& options) {
  Options settled = options;
  settled.psf = spectrum.options;
  check_options(spectrum.psf_shape, frame, settled);
  check_spectrum(spectrum);
  state_ =
      std::make_unique<State>(spectrum.psf_shape, whole_kernel(spectrum.psf_shape, settled.psf),
                              spectrum.origin, frame, settled);
  const auto gains =
      load_kernels(*state_->engine.convolver, state_->geometry, spectrum, options.threads);
  state_->solver = std::make_unique<Solver>(state_->engine, state_->geometry, settled, gains);
}

Plan::Plan(Plan&& other) noexcept = default;
Plan& Plan::operator=(Plan&& other) noexcept = default;
Plan::~Plan() = default;

const PlanOutline& Plan::outline() const { return state_->outline; }

Point Plan::psf_origin() const { return state_->origin; }

EngineInfo Plan::engine() const {
  const Engine& engine = state_->engine;
  return {state_->device, engine.convolver->name(), engine.reason, engine.device->threads(),
          engine.device->bytes_held()};
}

RunResult Plan::run(StackView frame, const RunOptions& options) {
  return state_->run(frame, options);
}

RunResult Plan::run(CardStackView frame, const RunOptions& options) {
  return state_->run(frame, options);
}

void Plan::start(StackView frame, const Start& start) { state_->start_stepping(frame, start); }

void Plan::start(CardStackView frame, const Start& start) { state_->start_stepping(frame, start); }

void Plan::iterate(int count) {
  state_->require_idle();
  Solver& solver = state_->started_solver();
  if (!solver.nothing_to_fit()) solver.iterate(count, /*last=*/false);
}

void Plan::synchronize() { state_->engine.device->synchronize(); }

void Plan::read_plane(Index z, std::span<float> plane) {
  const Shape shape = volume_shape();
  if (z < 0 || z >= shape.depth || std::ssize(plane) != shape.plane_size()) {
    throw InputError("a volume of " + to_string(shape) + " has no plane " + std::to_string(z) +
                     " of " + std::to_string(plane.size()) + " samples");
  }
  state_->started_solver().read_planes(z, 1, plane.data());
}

void Plan::read_volume(MutableStackView volume) {
  require_shape(volume.shape, volume_shape(), "the volume");
  state_->started_solver().read_planes(0, volume.shape.depth, volume.data);
}

void Plan::read_volume(MutableCardStackView volume) {
  require_shape(volume.shape, volume_shape(), "the volume");
  state_->admit(volume, "the volume");
  state_->started_solver().read_to_gpu(volume.data);
}

Stack Plan::volume() {
  Stack volume(volume_shape());
  read_volume(volume.mutable_view());
  return volume;
}

PlaneSource Plan::volume_planes() {
  return {volume_shape(), [this](Index z, std::span<float> plane) { read_plane(z, plane); }};
}

std::function<void()> Plan::read_volume_async(MutableStackView volume) {
  require_shape(volume.shape, volume_shape(), "the volume");
  return state_->started_solver().read_async(volume.data);
}

Stack Plan::host_stack(Shape shape) {
  return {shape, state_->engine.device->allocate_host(static_cast<std::size_t>(shape.size()))};
}

Stack Plan::project(StackView volume) {
  state_->require_idle();
  require_shape(volume.shape, volume_shape(), "the volume");
  check_finite(volume, "the volume");
  return state_->solver->project(volume);
}

Stack Plan::back_project(StackView frame) {
  state_->require_idle();
  require_shape(frame.shape, state_->geometry.frame(), "the frame");
  check_finite(frame, "the frame");
  return state_->solver->back_project(frame);
}

ComputeDevice& PlanInternals::device(Plan& plan) { return *plan.state_->engine.device; }

QueuedRun PlanInternals::queue_run(Plan& plan, StackView frame, const RunOptions& options) {
  return plan.state_->queue_run(frame, options);
}

void PlanInternals::read_model(Plan& plan, MutableStackView frame) {
  require_shape(frame.shape, plan.state_->geometry.frame(), "the frame");
  plan.state_->started_solver().read_model(frame.data);
}

DeviceVolume PlanInternals::result(Plan& plan, const Box& box) {
  return plan.state_->started_solver().result_in(box);
}

Stack deconvolve(StackView frame, StackView psf, const Options& options, const RunOptions& run) {
  Plan plan(psf, frame.shape, options);
  plan.run(frame, run);
  return plan.volume();
}

}  // namespace rldecon
