// Options, from values whose types rldecon/_options.py has checked.
#include <charconv>

#include "src/python/core/bindings.hpp"

namespace rldecon::python {
namespace {

/// A copy, since a plan may be made from these settings long after.
StackView keep(Settings& settings, const Tensor& image) {
  return settings.images.emplace_back(read_all(planes_from(image.view())));
}

void choose(Settings& settings, const std::string& name, const std::string& word) {
  Options& options = settings.options;
  const auto take = [&]<class Choice>(const char* its_name, Choice& choice) {
    if (name == its_name) choice = parse_choice<Choice>(word);
  };
  take("model", options.psf.model);
  take("convention", options.psf.convention);
  take("normalize", options.psf.normalize);
  take("boundary", options.boundary);
  take("simd", options.simd);
  take("engine", options.cuda_engine);
  if (name == "device") options.device = parse_device(word);
}

void estimate(Settings& settings, const std::string& name) {
  if (name == "background") settings.options.background = Automatic{};
  if (name == "psf_background") settings.options.psf.background = Automatic{};
  if (name == "psf_origin") settings.options.psf.origin = Automatic{};
}

void set_level(Settings& settings, const std::string& name, float level) {
  if (name == "background") settings.options.background = level;
  if (name == "psf_background") settings.options.psf.background = level;
  if (name == "saturation") settings.options.saturation = level;
  if (name == "tv") settings.options.tv_weight = level;
}

void set_image(Settings& settings, const std::string& name, const Tensor& image) {
  if (name == "background") settings.options.background = keep(settings, image);
  if (name == "mask") settings.options.mask = keep(settings, image);
  if (name == "support") settings.options.support = keep(settings, image);
}

void set_count(Settings& settings, const std::string& name, int count) {
  if (name == "threads") settings.options.threads = count;
  if (name == "accelerate") settings.options.accelerate = count != 0;
  if (name == "track_divergence") settings.options.track_divergence = count != 0;
}

Point point_from(const Triple& at) { return {at[0], at[1], at[2]}; }

nb::object value_of(std::monostate /*unset*/) { return nb::none(); }
nb::object value_of(Automatic /*tag*/) { return nb::str("auto"); }
/// 0.1 as it was typed, and not the 0.10000000149 that widening gives.
nb::object value_of(float level) {
  std::array<char, 32> text{};
  std::to_chars(text.data(), text.data() + text.size() - 1, level);
  return nb::float_(nb::str(text.data()));
}
nb::object value_of(const Disc& disc) { return nb::make_tuple(disc.y, disc.x, disc.radius); }
nb::object value_of(const StackView& /*image*/) { return nb::str("image"); }
nb::object value_of(Point point) { return tuple_of(point); }

template <class... Choices>
nb::object value_of(const std::variant<Choices...>& choices) {
  return std::visit([](const auto& choice) { return value_of(choice); }, choices);
}

/// By keyword, and in one form however they were given.
nb::dict described(const PsfOptions& options) {
  nb::dict values;
  values["model"] = to_string(options.model);
  values["convention"] = to_string(options.convention);
  values["normalize"] = to_string(options.normalize);
  values["psf_background"] = value_of(options.background);
  values["psf_origin"] = value_of(options.origin);
  values["planes"] = options.planes;
  return values;
}

/// The same for the rest of what decides a volume's numbers.
nb::dict described(const Options& options) {
  nb::dict values;
  values["boundary"] = to_string(options.boundary);
  values["background"] = value_of(options.background);
  values["mask"] = options.mask ? value_of(*options.mask) : nb::none();
  values["saturation"] = options.saturation ? value_of(*options.saturation) : nb::none();
  values["support"] = value_of(options.support);
  values["crop"] =
      options.crop ? tuple_of(options.crop->corner) + tuple_of(options.crop->shape) : nb::none();
  values["accelerate"] = options.accelerate;
  values["tv"] = value_of(options.tv_weight);
  return values;
}

}  // namespace

void bind_settings(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<>())
      .def("choose", choose, "name"_a, "word"_a)
      .def("estimate", estimate, "name"_a)
      .def("set_level", set_level, "name"_a, "level"_a)
      .def("set_image", set_image, "name"_a, "image"_a)
      .def("set_count", set_count, "name"_a, "count"_a)
      .def(
          "set_origin",
          [](Settings& s, const Triple& at) { s.options.psf.origin = point_from(at); }, "origin"_a)
      .def(
          "set_planes",
          [](Settings& s, const std::vector<Index>& planes) { s.options.psf.planes = planes; },
          "planes"_a)
      .def(
          "set_disc",
          [](Settings& s, double y, double x, double r) {
            s.options.support = Disc{y, x, r};
          },
          "y"_a, "x"_a, "radius"_a)
      .def(
          "set_crop",
          [](Settings& s, const Triple& corner, const Triple& shape) {
            s.options.crop = Box{point_from(corner), shape_from(shape)};
          },
          "corner"_a, "shape"_a)
      .def_prop_ro("psf_options", [](const Settings& s) { return described(s.options.psf); })
      .def_prop_ro("fit_options", [](const Settings& s) { return described(s.options); })
      .def_prop_ro("warnings", [](const Settings& s) { return texts_of(s.warnings); });

  nb::class_<Psf>(module, "Psf")
      .def(
          "__init__",
          [](Psf* psf, const Tensor& stack) { new (psf) Psf{planes_from(stack.view())}; },
          "stack"_a, nb::keep_alive<1, 2>())
      .def_prop_ro("shape", [](const Psf& psf) { return tuple_of(psf.shape()); })
      .def_prop_ro("stored_options", [](const Psf& psf) -> nb::object {
        if (!psf.spectrum) return nb::none();
        return described(psf.spectrum->options);
      });
}

}  // namespace rldecon::python
