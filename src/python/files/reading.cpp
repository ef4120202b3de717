// Images, recordings and PSFs.
#include "src/job/inputs.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

/// With `volumes` unset, the file is one image or stack, such as a mask. With `axes` unset, the
/// caller has no keyword for them or for a channel, and errors advise none.
io::Hyperstack open_image(const nb::bytes& name, std::optional<bool> volumes,
                          std::optional<Index> channel, const std::optional<std::string>& axes,
                          const std::vector<nb::bytes>& planes) {
  const std::string input = bytes_of(name);
  std::vector<std::filesystem::path> files;
  std::ranges::transform(planes, std::back_inserter(files), bytes_of);
  const WithoutGil released;
  io::Selection selection{.channel = channel, .axes = axes.value_or("")};
  if (!axes) selection.channel_flag = selection.axes_flag = "";
  return {files.empty() ? io::open_dataset(input) : io::open_planes(input, files),
          volumes ? reading_for(*volumes) : io::Reading::stack, selection};
}

/// The letters and sizes of its axes longer than 1, its voxel size and its frame interval.
nb::object describe(const nb::bytes& name) {
  const std::string input = bytes_of(name);
  io::DatasetInfo info;
  {
    const WithoutGil released;
    info = io::open_dataset(input)->info();
  }
  nb::list sizes;
  for (const io::Axis& axis : info.axes) sizes.append(axis.size);
  const io::VoxelSize& voxel = info.voxel_size;
  return nb::make_tuple(info.axis_names(), sizes, nb::make_tuple(voxel.z, voxel.y, voxel.x),
                        info.frame_interval);
}

void read_frame(const io::Hyperstack& image, Index frame, const Tensor& target) {
  const Shape shape = target.host_view().shape;
  if (frame < 0 || frame >= image.dimensions().frames || shape != image.dimensions().volume) {
    throw InputError(image.info().name + ": its shape has changed since it was first opened");
  }
  image.read_box({frame}, {}, {target.samples_to_write(), shape});
}

/// Every plane, in the order T, C, Z.
void read_planes(const nb::bytes& name, const Tensor& target) {
  const std::string input = bytes_of(name);
  const WithoutGil released;
  const auto stack = io::open_hyperstack(input, io::Reading::volumes, {.all_channels = true});
  const auto [frames, channels, volume] = stack.dimensions();
  if (frames * channels * volume.size() != target.host_view().shape.size()) {
    throw InputError(input + ": its shape has changed since it was written");
  }
  for (Index i = 0; i < frames * channels; ++i) {
    stack.read_box({i / channels, i % channels}, {},
                   {target.samples_to_write() + i * volume.size(), volume});
  }
}

/// Each frame's input, its index there, its problem and its planes' files; their shape; and the
/// notes on reading them.
nb::object list_frames(const std::vector<nb::bytes>& names, bool volumes,
                       std::optional<Index> channel, const std::string& axes,
                       const nb::bytes& pattern) {
  job::RecordingRequest request{.pattern = bytes_of(pattern),
                                .reading = reading_for(volumes),
                                .selection = {.channel = channel, .axes = axes},
                                .stack_planes = volumes};
  for (const nb::bytes& name : names) request.names.push_back(bytes_of(name));
  std::vector<std::string> notes;
  Monitor monitor(gathering(notes));
  std::optional<job::Recording> recording;
  {
    const WithoutGil released;
    recording.emplace(std::move(request), monitor);
  }
  const Shape shape = recording->usual_input(recording->frames()).dimensions.volume;
  recording->require_shape(shape);
  nb::list frames;
  for (const job::Frame& frame : recording->frames()) {
    const job::Input& input = recording->input_of(frame);
    const std::vector<std::string> planes(input.planes.begin(), input.planes.end());
    frames.append(
        nb::make_tuple(text_of(input.name), frame.index, text_of(input.problem), texts_of(planes)));
  }
  return nb::make_tuple(frames, tuple_of(shape), texts_of(notes));
}

nb::object open_psf(const nb::bytes& name, const Settings& settings) {
  const std::string input = bytes_of(name);
  std::vector<std::string> notes;
  job::Psf psf;
  {
    const WithoutGil released;
    job::Job one_channel = settings.job;
    one_channel.psf_selection.all_channels = false;
    output::FileSet files;
    Monitor monitor(gathering(notes));
    psf = std::move(job::open_psfs(input, one_channel, files, monitor).front());
  }
  return nb::make_tuple(psf, texts_of(notes));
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
             "axes"_a.none(), "planes"_a);
  module.def("describe", describe, "name"_a);
  module.def("read_planes", read_planes, "name"_a, "target"_a);
  module.def("list_frames", list_frames, "names"_a, "volumes"_a, "channel"_a.none(), "axes"_a,
             "pattern"_a);
  module.def("open_psf", open_psf, "name"_a, "settings"_a);
  module.def(
      "use_cache", [](Settings& settings) { settings.cache = job::cache_in(settings.job.cache); },
      "settings"_a);
}

}  // namespace rldecon::python
