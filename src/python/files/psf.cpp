// PSFs, as `rldecon psf` makes them.
#include <nanobind/stl/pair.h>

#include "src/job/psf_making/make.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

/// The rows of the keywords that this kind takes.
nb::dict psf_options(const std::string& kind) {
  nb::dict rows;
  for (const job::PsfOption& option : job::psf_option_table()) {
    if (!option.is_for(parse_choice<job::PsfKind>(kind))) continue;
    rows[option.name.c_str()] = job::Option{.name = option.name,
                                            .type = option.type,
                                            .value_name = option.value_name,
                                            .help = option.help,
                                            .group = option.group};
  }
  return rows;
}

/// Returns the samples and the report. `settings` lends its arrays, and takes the warnings.
nb::object make_psf(const std::string& kind,
                    const std::vector<std::pair<std::string, nb::bytes>>& options,
                    Settings& settings) {
  job::PsfRequest request{.kind = parse_choice<job::PsfKind>(kind), .arrays = settings.job.arrays};
  for (const auto& [name, text] : options) {
    const job::PsfOption& option = job::psf_option_named(name);
    try {
      request.set(option, bytes_of(text));
    } catch (const InputError& error) {
      throw InputError(option.flag() + ": " + error.what());
    }
  }
  job::Progress progress = gathering(settings.warnings);
  progress.advance = [ask = Watcher(settings.keeps_going)](
                         double /*done*/, Index /*total*/) mutable { return ask(0, 1, false); };
  job::MadePsf made;
  {
    const WithoutGil released;
    made = job::make_psf(request, progress);
  }
  const std::span<const float> samples = made.samples.view().samples();
  return nb::make_tuple(nb::bytearray(samples.data(), samples.size_bytes()), text_of(made.report));
}

}  // namespace

void bind_psf_making(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  module.def("psf_options", psf_options, "kind"_a);
  module.def("make_psf", make_psf, "kind"_a, "options"_a, "settings"_a);
}

}  // namespace rldecon::python
