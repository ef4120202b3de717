// Images, recordings and PSFs.
#include "src/job/inputs.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

io::Reading reading_for(bool volumes) {
  return volumes ? io::Reading::volumes : io::Reading::frames;
}

using Target = nb::ndarray<float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

/// With `volumes` unset, the file is one image or stack, such as a mask. With `axes` unset, the
/// caller has no keyword for them or for a channel, and errors advise none.
io::Hyperstack open_image(const std::string& input, std::optional<bool> volumes,
                          std::optional<Index> channel, const std::optional<std::string>& axes,
                          const std::vector<std::string>& planes) {
  io::Selection selection{.channel = channel, .axes = axes.value_or("")};
  if (!axes) selection.channel_flag = selection.axes_flag = "";
  return {planes.empty() ? io::open_dataset(input)
                         : io::open_planes(input, {planes.begin(), planes.end()}),
          volumes ? reading_for(*volumes) : io::Reading::stack, selection};
}

/// The keywords of the widget's Header. Its axes are those longer than 1.
nb::dict describe(const std::string& input) {
  const io::DatasetInfo info = [&] {
    const WithoutGil released;
    return io::open_dataset(input)->info();
  }();
  nb::list sizes;
  for (const io::Axis& axis : info.axes) sizes.append(axis.size);
  nb::list channels;
  for (const io::Channel& channel : info.channels) channels.append(keywords_of(channel));
  nb::dict header;
  header["letters"] = info.axis_names();
  header["sizes"] = sizes;
  header["voxel_size"] = std::tuple(info.voxel_size.z, info.voxel_size.y, info.voxel_size.x);
  header["position"] = std::tuple(info.position.z, info.position.y, info.position.x);
  header["frame_interval"] = info.frame_interval;
  header["significant_bits"] = info.significant_bits;
  header["channels"] = channels;
  return header;
}

void read_frame(const io::Hyperstack& image, Index frame, const Target& target) {
  const Shape shape{target.shape_ptr()[0], target.shape_ptr()[1], target.shape_ptr()[2]};
  if (frame < 0 || frame >= image.dimensions().frames || shape != image.dimensions().volume) {
    throw InputError(image.info().name + ": its shape has changed since it was first opened");
  }
  image.read_box({frame}, {}, {target.data(), shape});
}

/// Every plane, in the order T, C, Z.
void read_planes(const std::string& input, const Target& target) {
  const auto stack = io::open_hyperstack(input, io::Reading::volumes, {.all_channels = true});
  const auto [frames, channels, volume] = stack.dimensions();
  if (frames * channels * volume.size() != static_cast<Index>(target.size())) {
    throw InputError(input + ": its shape has changed since it was written");
  }
  for (Index i = 0; i < frames * channels; ++i) {
    stack.read_box({i / channels, i % channels}, {}, {target.data() + i * volume.size(), volume});
  }
}

/// Each frame's input, its index there, its problem and its planes' files; their shape; and the
/// notes on reading them.
auto list_frames(const std::vector<std::string>& names, bool volumes, std::optional<Index> channel,
                 const std::string& axes, const std::string& pattern) {
  std::vector<std::string> notes;
  Monitor monitor(gathering(notes));
  job::Recording recording({.names = names,
                            .pattern = pattern,
                            .reading = reading_for(volumes),
                            .selection = {.channel = channel, .axes = axes},
                            .stack_planes = volumes},
                           monitor);
  const Shape shape = recording.usual_input(recording.frames()).dimensions.volume;
  recording.require_shape(shape);
  std::vector<std::tuple<std::string, Index, std::string, std::vector<std::string>>> frames;
  for (const job::Frame& frame : recording.frames()) {
    const job::Input& input = recording.input_of(frame);
    frames.emplace_back(input.name, frame.index, input.problem,
                        std::vector<std::string>(input.planes.begin(), input.planes.end()));
  }
  return std::tuple(std::move(frames), tuple_of(shape), notes);
}

auto open_psf(const std::string& input, const Settings& settings) {
  job::Job one_channel = settings.job;
  one_channel.psf_selection.all_channels = false;
  output::FileSet files;
  std::vector<std::string> notes;
  Monitor monitor(gathering(notes));
  job::Psf psf = std::move(job::open_psfs(input, one_channel, files, monitor).front());
  return std::tuple(std::move(psf), notes);
}

}  // namespace

void bind_reading(nb::module_& module) {
  nb::class_<io::Hyperstack>(module, "Image")
      .def_prop_ro("frames", [](const io::Hyperstack& image) { return image.dimensions().frames; })
      .def_prop_ro("shape",
                   [](const io::Hyperstack& image) { return tuple_of(image.dimensions().volume); })
      .def_prop_ro("notes", [](const io::Hyperstack& image) { return image.info().notes; })
      .def(
          "require_stored",
          [](const io::Hyperstack& image, Index frame) {
            image.require_stored({frame}, 0, image.dimensions().volume.depth);
          },
          "frame"_a, kWithoutGil)
      .def("read", read_frame, "frame"_a, "target"_a.noconvert(), kWithoutGil);
  module.def("open_image", open_image, "name"_a, "volumes"_a.none(), "channel"_a.none(),
             "axes"_a.none(), "planes"_a, kWithoutGil);
  module.def("describe", describe, "name"_a);
  module.def("read_planes", read_planes, "name"_a, "target"_a.noconvert(), kWithoutGil);
  module.def("list_frames", list_frames, "names"_a, "volumes"_a, "channel"_a.none(), "axes"_a,
             "pattern"_a, kWithoutGil);
  module.def("open_psf", open_psf, "name"_a, "settings"_a, kWithoutGil);
  module.def(
      "use_cache", [](Settings& settings) { settings.cache = job::cache_in(settings.job.cache); },
      "settings"_a);
}

}  // namespace rldecon::python
