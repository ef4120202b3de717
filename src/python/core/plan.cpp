// A plan. rldecon/_plan.py keeps threads from using one at the same time.
#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "src/base/box.hpp"
#include "src/options/option.hpp"
#include "src/python/core/bindings.hpp"
#include "src/solver/input_checks.hpp"

namespace rldecon::python {
namespace {

/// By option, on the host.
using Images = std::map<std::string, Tensor>;

/// Gives `use` the planner of a run, for this PSF and these images. It releases the GIL.
template <class Use>
auto with_planner(const job::Psf& psf, Shape frame, const Settings& settings, const Images& tensors,
                  const Use& use) {
  const WithoutGil released;
  std::map<std::string, job::SideImage> images;
  for (const auto& [option, tensor] : tensors) {
    const StackView image = tensor.host_view();
    // Only tiles read less than whole planes.
    images.try_emplace(option, option, "<" + option + ">", 1, image.shape,
                       [image](Index /*channel*/, Point corner, MutableStackView planes) {
                         std::copy_n(&image(corner.z, 0, 0), planes.shape.size(), planes.data);
                       });
  }
  // This lets Ctrl-C in between planes, where planning spends its time.
  Monitor monitor({.advance = [](double /*done*/, Index /*total*/) {
    check_signals();
    return true;
  }});
  job::Job job = settings.job;
  job.options = job.plan_options();
  job::PlanSpec spec(job, {psf}, std::move(images), monitor);
  spec.cache = settings.cache;
  spec.require_images_fit(frame);
  return use(spec);
}

void make_plan(Plan* place, const job::Psf& psf, const Triple& frame, const Settings& settings,
               const Images& images) {
  new (place)
      Plan(with_planner(psf, shape_from(frame), settings, images, [&](const job::PlanSpec& spec) {
        return spec.make_plan(0, {{}, shape_from(frame)});
      }));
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

/// Gives the volume's shape, on a machine that only hands out the work and need not have the
/// device.
auto check_run(const job::Psf& psf, const Triple& frame, const Settings& settings,
               const Images& images, int iterations, const Init& init, double stop) {
  return tuple_of(with_planner(psf, shape_from(frame), settings, images, [&](job::PlanSpec& spec) {
    check_run_options(run_options_from(iterations, init, stop), spec.psfs.front().options, true);
    spec.options.device = {DeviceKind::cpu};
    spec.options.cuda_engine = CudaEngine::automatic;
    spec.options.simd = Simd::automatic;
    return spec.outline(shape_from(frame)).volume;
  }));
}

/// The fields of a frame's RunResult, or why it failed.
using Outcome = std::variant<std::tuple<int, std::vector<double>, double, Index>, std::string>;

std::vector<Outcome> run(Plan& plan, const std::vector<Tensor>& frames, int iterations,
                         const Init& init, double stop, nb::handle progress) {
  const WithoutGil released;
  RunOptions options = run_options_from(iterations, init, stop);
  // Without a function to call, a GPU need not be waited for.
  auto& hook = progress.is_none() ? options.poll : options.progress;
  hook = [watch = Watcher(progress)](int done, int total) mutable {
    return watch(done, total, true);
  };
  std::vector<AnyStackView> views;
  std::ranges::transform(frames, std::back_inserter(views), &Tensor::view);
  std::vector<Outcome> outcomes;
  for (const auto& [result, error] : plan.run_batch(views, options)) {
    const std::tuple fields(result.iterations, result.divergence, result.background,
                            result.saturated_pixels);
    outcomes.push_back(error.empty() ? Outcome(fields) : Outcome(error));
  }
  return outcomes;
}

void read_volume(Plan& plan, const Tensor& target, Index frame) {
  const Shape shape = shape_of(target.view());
  if (target.gpu) {
    plan.read_volume(MutableCardStackView{*target.gpu, target.samples_to_write(), shape}, frame);
  } else {
    plan.read_volume(MutableStackView{target.samples_to_write(), shape}, frame);
  }
}

nb::ndarray<nb::numpy, float> numpy_of(Stack stack) {
  const auto sides = axes_of(stack.shape());
  return array_owning<nb::numpy>(std::move(stack), {sides.begin(), sides.end()});
}

template <Stack (Plan::*Operator)(StackView)>
auto applied(Plan& plan, const Tensor& stack) {
  return numpy_of(without_gil([&] { return (plan.*Operator)(stack.host_view()); }));
}

nb::object engine_of(const Plan& plan) {
  const EngineInfo engine = plan.engine();
  return nb::make_tuple(to_string(engine.device.device), engine.device.name, engine.device.reason,
                        engine.name, engine.reason, engine.threads, engine.bytes);
}

}  // namespace

void bind_plan(nb::module_& module) {
  nb::class_<Plan>(module, "Plan")
      .def("__init__", make_plan, "psf"_a, "frame"_a, "settings"_a, "images"_a,
           nb::keep_alive<1, 4>())
      .def_prop_ro("volume_shape", [](const Plan& plan) { return tuple_of(plan.volume_shape()); })
      .def_prop_ro("corner", [](const Plan& plan) { return tuple_of(plan.outline().corner); })
      .def_prop_ro("psf_origin", [](const Plan& plan) { return tuple_of(plan.psf_origin()); })
      .def_prop_ro("views", [](const Plan& plan) { return plan.outline().views; })
      .def_prop_ro("batch", [](const Plan& plan) { return plan.outline().batch; })
      .def_prop_ro("engine", engine_of)
      .def("run", run, "frames"_a, "iterations"_a, "init"_a, "stop"_a, "progress"_a.none())
      .def("read_volume", read_volume, "target"_a, "frame"_a, kWithoutGil)
      .def("project", applied<&Plan::project>, "volume"_a)
      .def("back_project", applied<&Plan::back_project>, "frame"_a)
      .def("host_volume", [](Plan& plan) {
        return numpy_of(without_gil([&] { return plan.host_stack(plan.volume_shape()); }));
      });
  module.def("check_run", check_run, "psf"_a, "frame"_a, "settings"_a, "images"_a, "iterations"_a,
             "init"_a, "stop"_a);
}

}  // namespace rldecon::python
