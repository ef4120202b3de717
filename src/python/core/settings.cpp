// The option table, and a job's options. rldecon/_options.py turns keywords into their text.
#include "src/base/stack_checks.hpp"
#include "src/options/option.hpp"
#include "src/python/core/bindings.hpp"

namespace rldecon::python {
namespace {

void set_option(Settings& settings, const job::Option& option, const std::string& text) {
  with_context(option.flag(), [&] { option.set(settings.job, text); });
}

void set_image(Settings& settings, const job::Option& option, const std::string& input) {
  option.set_image(settings.job, input);
}

std::vector<job::Option> psf_options_for(const std::string& kind) {
  std::vector<job::Option> rows = job::psf_option_table();
  std::erase_if(rows, [wanted = parse_choice<job::PsfKind>(kind)](const job::Option& row) {
    return std::ranges::count(row.kinds, wanted) == 0;
  });
  return rows;
}

void make_psf(job::Psf* place, const Tensor& stack) {
  const AnyStackView view = stack.view();
  new (place) job::Psf{.name = "the PSF", .shape = shape_of(view), .planes = planes_from(view)};
}

}  // namespace

void bind_settings(nb::module_& module) {
  nb::class_<job::Option>(module, "Option")
      .def_ro("name", &job::Option::name)
      .def_prop_ro("type", [](const job::Option& option) { return to_string(option.type); })
      .def_ro("value_name", &job::Option::value_name)
      .def_ro("help", &job::Option::help)
      .def_ro("group", &job::Option::group)
      .def_ro("takes_image", &job::Option::takes_image)
      .def_ro("on_by_default", &job::Option::on_by_default)
      .def("names_image", &job::Option::names_image, "text"_a)
      .def_prop_ro("for_plans", [](const job::Option& option) {
        return option.scope != job::Option::Scope::job;
      });
  module.def("option_table", job::option_table);
  module.def("psf_option_table", psf_options_for, "kind"_a);

  nb::class_<Settings>(module, "Settings")
      .def(nb::init<>())
      .def_rw("keeps_going", &Settings::keeps_going)
      .def("set", set_option, "option"_a, "text"_a)
      .def("set_image", set_image, "option"_a, "input"_a)
      .def_prop_ro("default_iterations",
                   [](const Settings& s) { return default_iterations(method_of(s.job.options)); })
      .def_ro("warnings", &Settings::warnings);

  nb::class_<job::Psf>(module, "Psf")
      .def("__init__", make_psf, "stack"_a, nb::keep_alive<1, 2>())
      .def_ro("hash", &job::Psf::hash)
      .def_prop_ro("shape", [](const job::Psf& psf) { return tuple_of(psf.shape); })
      .def_prop_ro("stored_model", [](const job::Psf& psf) {
        return psf.spectrum ? std::optional(to_string(psf.spectrum->options.model)) : std::nullopt;
      });
}

}  // namespace rldecon::python
