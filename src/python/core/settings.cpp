// The option table, and a job's options. rldecon/_options.py turns keywords into their text.
#include "src/options/option.hpp"
#include "src/python/core/bindings.hpp"
#include "src/solver/camera.hpp"

namespace rldecon::python {
namespace {

void set_option(Settings& settings, const std::string& name, const nb::bytes& text) {
  const job::Option& option = job::option_named(name);
  try {
    option.set(settings.job, bytes_of(text));
  } catch (const InputError& error) {
    throw InputError(option.flag() + ": " + error.what());
  }
}

/// Unlike `set`, this never takes a file called "10" for a level.
void name_image(Settings& settings, const std::string& name, const nb::bytes& input) {
  settings.job.side_images[name] = bytes_of(input);
}

/// It takes a copy, since a plan may be made from these settings long after.
void attach_image(Settings& settings, const std::string& name, const Tensor& image) {
  job::Job& job = settings.job;
  const PlaneSource planes = planes_from(image.view());
  const bool dark_frames = name == "offset" && planes.shape.depth > 1;
  settings.images.push_back(
      dark_frames ? take_dark_frames(planes, job.options.camera, job.given.contains("read_noise"))
                  : read_all(planes));
  job::option_named(name).attach(job.options, settings.images.back());
}

}  // namespace

void bind_settings(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<job::Option>(module, "Option")
      .def_ro("name", &job::Option::name)
      .def_prop_ro("type", [](const job::Option& option) { return to_string(option.type); })
      .def_ro("value_name", &job::Option::value_name)
      .def_ro("help", &job::Option::help)
      .def_ro("group", &job::Option::group)
      .def_ro("takes_image", &job::Option::takes_image)
      .def_prop_ro("for_plans", [](const job::Option& option) {
        return option.scope != job::Option::Scope::job;
      });
  module.def("option_table", job::option_table);

  nb::class_<Settings>(module, "Settings")
      .def(nb::init<>())
      .def_rw("keeps_going", &Settings::keeps_going)
      .def("set", set_option, "name"_a, "text"_a)
      .def("name_image", name_image, "name"_a, "input"_a)
      .def("drop_images", [](Settings& s) { s.images.clear(); })
      .def("attach_image", attach_image, "name"_a, "image"_a)
      .def_prop_ro("default_iterations",
                   [](const Settings& s) { return default_iterations(method_of(s.job.options)); })
      .def_prop_ro("warnings", [](const Settings& s) { return texts_of(s.warnings); });

  nb::class_<Psf>(module, "Psf")
      .def(
          "__init__",
          [](Psf* psf, const Tensor& stack) { new (psf) Psf{planes_from(stack.view())}; },
          "stack"_a, nb::keep_alive<1, 2>())
      .def_prop_ro("shape", [](const Psf& psf) { return tuple_of(psf.shape()); })
      .def_prop_ro("stored_model", [](const Psf& psf) {
        return psf.spectrum ? std::optional(to_string(psf.spectrum->options.model)) : std::nullopt;
      });
}

}  // namespace rldecon::python
