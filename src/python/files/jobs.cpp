// Whole jobs, as `rldecon run` and `rldecon merge` do them.
#include <cmath>

#include "src/io/limits.hpp"
#include "src/io/plane_reader.hpp"
#include "src/job/run.hpp"
#include "src/job/sinks/merge.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

/// Asks a Python function for the bytes of each window.
class ArrayReader final : public io::PlaneReader {
 public:
  ArrayReader(nb::callable read, io::SampleType type) : read_(std::move(read)), type_(type) {}

  void read(Index plane, io::Window window, const io::Samples& samples) override {
    const WithGil held;
    const auto bytes = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>>(
        read_(plane, window.top, window.left, window.height, window.width));
    if (bytes.size() != window.height * window.width * type_.bytes()) {
      throw InputError("an array's shape has changed since the run began");
    }
    const WithoutGil released;
    samples.convert(reinterpret_cast<const std::byte*>(bytes.data()), type_);
  }

 private:
  nb::callable read_;
  io::SampleType type_;
};

/// `kind` is NumPy's letter for the type.
void add_array(Settings& settings, const std::string& name, const std::vector<Index>& shape,
               char kind, int bits, const nb::callable& read,
               const std::array<std::optional<double>, 3>& voxel_size) {
  using enum io::SampleType::Kind;
  const io::SampleType type{kind == 'f'   ? floating
                            : kind == 'i' ? signed_integer
                                          : unsigned_integer,
                            bits};
  const auto axes = io::naming_errors(name, [&] { return io::label_axes(shape); });
  settings.job.arrays[name] = std::make_shared<io::Dataset>(
      io::DatasetInfo{.name = name,
                      .format = "array",
                      .axes = axes,
                      .type = type,
                      .voxel_size = {voxel_size[0], voxel_size[1], voxel_size[2]}},
      std::make_unique<ArrayReader>(read, type));
}

/// Runs work(progress) without the GIL, and leaves its messages in the settings' warnings. What
/// Python raises meanwhile, Ctrl-C included, cancels it in good order and is then raised again.
template <class Work>
void watching(Settings& settings, nb::handle callback, const Work& work) {
  std::exception_ptr raised;
  job::Progress progress = gathering(settings.warnings);
  progress.advance = [&raised, watch = Watcher(callback), told = Index{-1}](double done,
                                                                            Index total) mutable {
    // Parts of a frame add up to a hair under or over a whole one.
    done = std::round(done * 1e6) / 1e6;
    const auto frames = total == 0 ? -1 : static_cast<Index>(done);
    try {
      return watch(done, total, std::exchange(told, frames) != frames);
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
nb::object run_job(Settings& settings, const std::string& expected, nb::handle callback) {
  std::string report;
  std::vector<std::array<std::string, 2>> names;
  job::Job job = settings.job;
  job.json = true;
  job.expected_parameters = expected;
  watching(settings, callback, [&](job::Progress progress) {
    progress.print = [&](std::string_view piece) { report += piece; };
    progress.name_files = [&](const std::string& input, const std::string& output) {
      names.push_back({input, output});
    };
    job::run(job, progress);
  });
  nb::list listed;
  for (const auto& [input, output] : names)
    listed.append(nb::make_tuple(text_of(input), text_of(output)));
  return nb::make_tuple(text_of(report), listed);
}

void merge(const std::vector<nb::bytes>& shards, Settings& settings) {
  std::vector<std::string> names;
  std::ranges::transform(shards, std::back_inserter(names), bytes_of);
  watching(settings, nb::none(), [&](const job::Progress& progress) {
    job::merge_shards(names, settings.job.output, settings.job.write, progress);
  });
}

}  // namespace

void bind_jobs(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  module.def("add_array", add_array, "settings"_a, "name"_a, "shape"_a, "kind"_a, "bits"_a,
             "read"_a, "voxel_size"_a);
  module.def("run", run_job, "settings"_a, "expected"_a, "progress"_a.none());
  module.def("merge", merge, "shards"_a, "settings"_a);
}

}  // namespace rldecon::python
