// Images and PSFs.
#include "src/job/psf.hpp"
#include "src/python/files/bindings.hpp"
#include "src/spectrum_file/cache.hpp"
#include "src/spectrum_file/hash.hpp"

namespace rldecon::python {
namespace {

/// With `volumes` unset, the file is one image or stack, such as a mask. With `axes` unset, the
/// caller has no keyword for them or for a channel, and errors advise none.
io::Hyperstack open_image(const nb::bytes& name, std::optional<bool> volumes,
                          std::optional<Index> channel, const std::optional<std::string>& axes) {
  const std::string input = name_from(name);
  const WithoutGil released;
  io::Selection selection{.channel = channel, .axes = axes.value_or("")};
  if (!axes) selection.channel_flag = selection.axes_flag = "";
  return io::open_hyperstack(input, volumes ? reading_for(*volumes) : io::Reading::stack,
                             selection);
}

void read_frame(const io::Hyperstack& image, Index frame, const Tensor& target) {
  const Shape shape = target.host_view().shape;
  if (frame < 0 || frame >= image.dimensions().frames || shape != image.dimensions().volume) {
    throw InputError(image.info().name + ": its shape has changed since it was first opened");
  }
  image.read_box({frame}, {}, {target.samples_to_write(), shape});
}

nb::object open_psf(const nb::bytes& name, std::optional<Index> channel, const std::string& axes) {
  const std::string input = name_from(name);
  std::vector<std::string> notes;
  job::Psf psf;
  {
    const WithoutGil released;
    const io::Selection selection{
        .channel = channel, .axes = axes, .channel_flag = "psf_channel", .axes_flag = "psf_axes"};
    job::FileSet files;
    const auto note = [&](const std::string& line) { notes.push_back(line); };
    psf = std::move(job::open_psfs(input, selection, files, note).front());
  }
  notes.insert(notes.end(), psf.warnings.begin(), psf.warnings.end());
  return nb::make_tuple(Psf{psf.planes, psf.spectrum}, psf.hash, spacing_of(psf.voxel_size),
                        texts_of(notes));
}

Psf through_cache(const nb::bytes& folder, const Psf& psf, const Triple& frame,
                  const Settings& settings) {
  const std::string path = name_from(folder);
  const WithoutGil released;
  return {.spectrum = spectrum_file::cached_spectrum(path, interruptible(psf.planes),
                                                     shape_from(frame), settings.options)
                          .source};
}

}  // namespace

void bind_reading(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  const auto without_gil = nb::call_guard<WithoutGil>();
  nb::class_<io::Hyperstack>(module, "Image")
      .def_prop_ro("frames", [](const io::Hyperstack& image) { return image.dimensions().frames; })
      .def_prop_ro("shape",
                   [](const io::Hyperstack& image) { return tuple_of(image.dimensions().volume); })
      .def_prop_ro("notes",
                   [](const io::Hyperstack& image) { return texts_of(image.info().notes); })
      .def("read", read_frame, "frame"_a, "target"_a, without_gil);
  module.def("open_image", open_image, "name"_a, "volumes"_a.none(), "channel"_a.none(),
             "axes"_a.none());
  module.def("open_psf", open_psf, "name"_a, "channel"_a.none(), "axes"_a);
  module.def("through_cache", through_cache, "folder"_a, "psf"_a, "frame"_a, "settings"_a,
             nb::keep_alive<0, 2>(), nb::keep_alive<0, 4>());
  module.def(
      "depth_spacing",
      [](std::optional<double> z_step, const std::vector<Index>& planes) {
        return job::depth_spacing({.voxel_size = {z_step}, .options = {.planes = planes}});
      },
      "z_step"_a.none(), "planes"_a);
  module.def(
      "content_hash",
      [](const Tensor& stack) { return spectrum_file::hash_psf(planes_from(stack.view())); },
      "stack"_a, without_gil);
}

}  // namespace rldecon::python
