// Whole jobs, as the command does them.
#include <cmath>

#include "apps/cli/dispatch.hpp"
#include "src/formats/vendor_files.hpp"
#include "src/job/output_names.hpp"
#include "src/job/planner/psf.hpp"
#include "src/job/psf_making/make.hpp"
#include "src/job/run.hpp"
#include "src/output/merge.hpp"
#include "src/output/output.hpp"
#include "src/python/files/bindings.hpp"

namespace rldecon::python {
namespace {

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

/// Copies the vendor's file that the settings name to their output. Types that uint16 does not hold
/// become float32.
void convert(Settings& settings) {
  watching(settings, nb::none(), [&](const Progress& progress) {
    Monitor monitor(progress);
    const std::string& name = settings.job.images.front();
    const auto stack = io::open_hyperstack(name, io::Reading::volumes, {.all_channels = true});
    if (!io::has_vendor_name(io::split_input(name).file))
      throw InputError(name + ": not a vendor's file; give a .nd2, .czi, .lif, .dv or .r3d");
    const io::DatasetInfo& info = stack.info();
    for (const std::string& line : info.notes) monitor.note(line);
    const bool counts =
        info.type.kind == io::SampleType::Kind::unsigned_integer && info.type.bits <= 16;
    const io::Dimensions size = stack.dimensions();
    if (job::is_folder_name(settings.job.output))
      throw InputError(settings.job.output + ": name a file. A position is picked as in a.nd2:1.");
    output::require_replaceable(settings.job.output, settings.job.write.overwrite);
    io::VolumeWriter writer(settings.job.output, size,
                            {.type = counts ? io::OutputType::uint16 : io::OutputType::float32,
                             .voxel_size = info.voxel_size,
                             .frame_interval = info.frame_interval,
                             .overwrite = settings.job.write.overwrite,
                             .channels = stack.channels(),
                             .position = info.position});
    for (Index volume = 0; volume < size.volume_count(); ++volume) {
      const io::Slot slot{volume / size.channels, volume % size.channels};
      stack.require_stored(slot, 0, size.volume.depth);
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
  module.def("command", app::run_command, "arguments"_a, kWithoutGil);
  module.def("convert", convert, "settings"_a);
  module.def("run", run_job, "settings"_a, "expected"_a, "only_marks"_a, "progress"_a.none());
  module.def("make_psf", make_psf, "kind"_a, "settings"_a);
  module.def("merge", merge, "shards"_a, "settings"_a);
}

}  // namespace rldecon::python
