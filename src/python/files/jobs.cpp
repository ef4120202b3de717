// Whole jobs, as the command does them.
#include <cmath>

#include "src/formats/npy/header.hpp"
#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"
#include "src/job/planner/psf.hpp"
#include "src/job/psf_making/make.hpp"
#include "src/job/run.hpp"
#include "src/output/merge.hpp"
#include "src/output/output.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

/// Asks a Python function for the bytes of each window, and tells it how many more it may keep.
class ArrayReader final : public io::PlaneReader {
 public:
  /// More than `useful_bytes` would save it no work.
  ArrayReader(nb::callable read, io::SampleType type, std::size_t useful_bytes)
      : read_(std::move(read)), type_(type), useful_bytes_(useful_bytes), room_(useful_bytes) {}

  std::size_t limit_buffers(io::ReadLimits limits) override {
    return room_ = std::min(limits.bytes, useful_bytes_);
  }

  void read(Index plane, io::Window window, const io::Samples& samples) override {
    const WithGil held;
    const auto bytes = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>>(
        fetch(plane, window));
    if (bytes.size() != window.height * window.width * type_.bytes()) {
      throw InputError("an array's shape has changed since the run began");
    }
    const WithoutGil released;
    samples.convert(reinterpret_cast<const std::byte*>(bytes.data()), type_);
  }

 private:
  /// An InputError fails only this frame, as a damaged file does.
  [[nodiscard]] nb::object fetch(Index plane, io::Window window) const {
    try {
      return read_(plane, window.top, window.left, window.height, window.width, room_);
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("rldecon._errors").attr("InputError"))) throw;
      throw InputError(nb::cast<std::string>(
          nb::module_::import_("os").attr("fsencode")(nb::str(error.value()))));
    }
  }

  nb::callable read_;
  io::SampleType type_;
  std::size_t useful_bytes_;
  std::size_t room_;
};

/// `array` is a rldecon._lazy.LazyArray.
void add_array(Settings& settings, const std::string& name, nb::handle array) {
  const auto length = [&](int axis) {
    return io::to_micrometres(nb::cast<double>(array.attr("voxel_size")[axis]));
  };
  io::DatasetInfo info{
      .name = name,
      .format = "array",
      .voxel_size = {length(0), length(1), length(2)},
      .frame_interval = io::to_seconds(nb::cast<double>(array.attr("frame_interval")))};
  io::naming_errors(name, [&] {
    info.type = io::parse_npy_type(nb::cast<std::string>(array.attr("dtype").attr("str")));
    io::set_axes(info, nb::cast<std::vector<Index>>(array.attr("shape")),
                 io::letters_of_labels(nb::cast<std::vector<std::string>>(array.attr("labels"))));
  });
  for (const nb::handle file : array.attr("files"))
    info.files.emplace_back(nb::cast<std::string>(file));
  info.has_unknown_file = nb::cast<bool>(array.attr("has_unknown_file"));
  using Stated = std::array<std::optional<double>, 4>;
  for (const auto& [na, index, emission, excitation] :
       nb::cast<std::vector<Stated>>(array.attr("optics"))) {
    info.channels.push_back(
        {.na = na, .index = index, .emission = emission, .excitation = excitation});
  }
  auto reader = std::make_unique<ArrayReader>(nb::cast<nb::callable>(array.attr("read")), info.type,
                                              nb::cast<std::size_t>(array.attr("block_bytes")));
  settings.job.arrays[name] = std::make_shared<io::Dataset>(std::move(info), std::move(reader));
}

/// Runs work(progress) without the GIL, and leaves its messages in the settings' warnings. What
/// Python raises meanwhile, Ctrl-C included, cancels it in good order and is then raised again.
template <class Work>
void watching(Settings& settings, nb::handle callback, const Work& work) {
  std::exception_ptr raised;
  Progress progress = gathering(settings.warnings);
  progress.advance = [&raised, watch = Watcher(callback), ask = Watcher(settings.keeps_going),
                      told = Index{-1}](double done, Index total) mutable {
    // Parts of a frame add up to a hair under or over a whole one.
    done = std::round(done * 1e6) / 1e6;
    const auto frames = total == 0 ? -1 : static_cast<Index>(done);
    try {
      return ask(0, 1, false) && watch(done, total, std::exchange(told, frames) != frames);
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      return false;
    }
  };
  try {
    const WithoutGil released;
    work(progress);
  } catch (const Cancelled&) {
    if (!raised) throw;
  }
  if (raised) std::rethrow_exception(raised);
}

/// Returns the report, and each frame's input and output.
auto run_job(Settings& settings, const std::string& expected, bool only_marks,
             nb::handle callback) {
  std::string report;
  std::vector<std::tuple<std::string, std::string>> names;
  job::Job job = settings.job;
  job.json = true;
  job.expected_parameters = expected;
  job.only_marks_overwrite = only_marks;
  watching(settings, callback, [&](Progress progress) {
    progress.print = [&](std::string_view piece) { report += piece; };
    progress.name_files = [&](const std::string& input, const std::string& output) {
      names.emplace_back(input, output);
    };
    job::run(job, progress);
  });
  return std::tuple(std::move(report), std::move(names));
}

void merge(const std::vector<std::string>& shards, Settings& settings) {
  watching(settings, nb::none(), [&](const Progress& progress) {
    output::merge_shards(shards, settings.job.output, settings.job.write, progress);
  });
}

/// Copies the settings' only array to their output. Types that uint16 does not hold become float32.
void convert(Settings& settings) {
  watching(settings, nb::none(), [&](const Progress& progress) {
    Monitor monitor(progress);
    const io::Hyperstack stack(settings.job.arrays.begin()->second, io::Reading::volumes,
                               {.all_channels = true});
    const io::DatasetInfo& info = stack.info();
    const bool counts =
        info.type.kind == io::SampleType::Kind::unsigned_integer && info.type.bits <= 16;
    const io::Dimensions size = stack.dimensions();
    output::require_replaceable(settings.job.output, settings.job.write.overwrite);
    io::VolumeWriter writer(settings.job.output, size,
                            {.type = counts ? io::OutputType::uint16 : io::OutputType::float32,
                             .voxel_size = info.voxel_size,
                             .frame_interval = info.frame_interval,
                             .overwrite = settings.job.write.overwrite});
    for (Index volume = 0; volume < size.volume_count(); ++volume) {
      const io::Slot slot{volume / size.channels, volume % size.channels};
      writer.write_volume(slot, job::polling(stack.planes(slot), monitor));
    }
    writer.publish();
  });
}

/// Returns the samples and the report.
nb::object make_psf(const std::string& kind, Settings& settings) {
  job::MadePsf made;
  watching(settings, nb::none(), [&](const Progress& progress) {
    made = job::make_psf(
        {parse_choice<job::PsfKind>(kind), settings.job.psf_values, settings.job.arrays}, progress);
  });
  const std::span<const float> samples = made.samples.view().samples();
  return nb::make_tuple(nb::bytearray(samples.data(), samples.size_bytes()), made.report);
}

}  // namespace

void bind_jobs(nb::module_& module) {
  module.def("add_array", add_array, "settings"_a, "name"_a, "array"_a);
  module.def("convert", convert, "settings"_a);
  module.def("run", run_job, "settings"_a, "expected"_a, "only_marks"_a, "progress"_a.none());
  module.def("make_psf", make_psf, "kind"_a, "settings"_a);
  module.def("merge", merge, "shards"_a, "settings"_a);
}

}  // namespace rldecon::python
