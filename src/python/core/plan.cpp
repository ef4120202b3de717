// A plan. rldecon/_plan.py keeps threads from using one at the same time.
#include <nanobind/stl/variant.h>

#include "src/options/option.hpp"
#include "src/python/core/bindings.hpp"
#include "src/solver/input_checks.hpp"

namespace rldecon::python {
namespace {

void make_plan(Plan* place, const Psf& psf, const Triple& frame, const Settings& settings) {
  const WithoutGil released;
  const Options options = psf.options_for(shape_from(frame), settings.job);
  if (psf.spectrum) {
    new (place) Plan(interruptible(*psf.spectrum), shape_from(frame), options);
  } else {
    new (place) Plan(interruptible(psf.planes), shape_from(frame), options);
  }
}

/// For a machine that only hands out the work, and so need not have the device.
nb::object volume_shape_for(const Psf& psf, const Triple& frame, const Settings& settings) {
  if (psf.spectrum) job::refuse_contradictions(settings.job, *psf.spectrum);
  Options options = psf.options_for(shape_from(frame), settings.job);
  options.device = {DeviceKind::cpu};
  options.cuda_engine = CudaEngine::automatic;
  options.simd = Simd::automatic;
  return tuple_of(outline_plan(psf.shape(), shape_from(frame), options).volume);
}

/// A level, a volume, or else whether to start warm.
using Init = std::variant<bool, float, Tensor>;

RunOptions run_options_from(int iterations, const Init& init, double stop) {
  RunOptions options{.iterations = iterations, .stop_tolerance = stop};
  if (const auto* warm = std::get_if<bool>(&init); warm && *warm) options.start = WarmStart{};
  if (const auto* level = std::get_if<float>(&init)) options.start = *level;
  if (const auto* volume = std::get_if<Tensor>(&init)) options.start = start_from(volume->view());
  return options;
}

void check_run(const Psf& psf, const Settings& settings, int iterations, const Init& init,
               double stop) {
  check_run_options(run_options_from(iterations, init, stop), psf.options_for({}, settings.job).psf,
                    true);
}

/// For each frame, the fields of its RunResult, or why it failed.
nb::list run(Plan& plan, const std::vector<Tensor>& frames, int iterations, const Init& init,
             double stop, nb::handle progress) {
  std::vector<FrameOutcome> outcomes;
  {
    const WithoutGil released;
    RunOptions options = run_options_from(iterations, init, stop);
    // Without a function to call, a GPU need not be waited for.
    (progress.is_none() ? options.poll : options.progress) = [watch = Watcher(progress)](
                                                                 int done, int total) mutable {
      return watch(done, total, true);
    };
    std::vector<AnyStackView> views;
    std::ranges::transform(frames, std::back_inserter(views), &Tensor::view);
    outcomes = plan.run_batch(views, options);
  }
  nb::list listed;
  for (const auto& [result, error] : outcomes) {
    listed.append(error.empty()
                      ? nb::object(nb::make_tuple(result.iterations, result.divergence,
                                                  result.background, result.saturated_pixels))
                      : text_of(error));
  }
  return listed;
}

void read_volume(Plan& plan, const Tensor& target, Index frame) {
  const Shape shape = shape_of(target.view());
  if (target.gpu) {
    plan.read_volume(MutableCardStackView{*target.gpu, target.samples_to_write(), shape}, frame);
  } else {
    plan.read_volume(MutableStackView{target.samples_to_write(), shape}, frame);
  }
}

/// The stack that `make` returns, made without the GIL.
template <class Make>
nb::ndarray<nb::numpy, float> numpy_of(const Make& make) {
  Stack stack;
  {
    const WithoutGil released;
    stack = make();
  }
  const auto side = [](Index length) { return static_cast<std::size_t>(length); };
  const auto [depth, height, width] = stack.shape();
  return array_owning<nb::numpy>(std::move(stack), {side(depth), side(height), side(width)});
}

template <Stack (Plan::*Operator)(StackView)>
nb::ndarray<nb::numpy, float> applied(Plan& plan, const Tensor& stack) {
  return numpy_of([&] { return (plan.*Operator)(stack.host_view()); });
}

nb::object engine_of(const Plan& plan) {
  const EngineInfo engine = plan.engine();
  return nb::make_tuple(to_string(engine.device.device), engine.device.name, engine.device.reason,
                        engine.name, engine.reason, engine.threads, engine.bytes);
}

}  // namespace

void bind_plan(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<Plan>(module, "Plan")
      .def("__init__", make_plan, "psf"_a, "frame"_a, "settings"_a, nb::keep_alive<1, 4>())
      .def_prop_ro("corner", [](const Plan& plan) { return tuple_of(plan.outline().corner); })
      .def_prop_ro("psf_origin", [](const Plan& plan) { return tuple_of(plan.psf_origin()); })
      .def_prop_ro("views", [](const Plan& plan) { return plan.outline().views; })
      .def_prop_ro("batch", [](const Plan& plan) { return plan.outline().batch; })
      .def_prop_ro("engine", engine_of)
      .def("run", run, "frames"_a, "iterations"_a, "init"_a, "stop"_a, "progress"_a.none())
      .def("read_volume", read_volume, "target"_a, "frame"_a, nb::call_guard<WithoutGil>())
      .def("project", applied<&Plan::project>, "volume"_a)
      .def("back_project", applied<&Plan::back_project>, "frame"_a)
      .def("host_volume", [](Plan& plan) {
        return numpy_of([&] { return plan.host_stack(plan.volume_shape()); });
      });
  module.def("check_run", check_run, "psf"_a, "settings"_a, "iterations"_a, "init"_a, "stop"_a);
  module.def("volume_shape_for", volume_shape_for, "psf"_a, "frame"_a, "settings"_a);
}

}  // namespace rldecon::python
