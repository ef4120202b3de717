#pragma once

#include <future>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/base/monitor.hpp"
#include "src/formats/metadata.hpp"
#include "src/solver/plan_design.hpp"

namespace rldecon::job {

/// One channel's PSF: an image, or a spectrum file.
struct Psf {
  std::string name;
  Shape shape;
  io::VoxelSize voxel_size;
  /// Of its samples, so that a run can tell whether it has changed.
  std::string hash;
  /// A spectrum file brings its own.
  PsfOptions options;
  PlaneSource planes;
  /// Whether `rldecon psf` made it, so that a peak off its middle is an aberration's.
  bool is_centred = false;
  /// If not, the user or a calibration says which axis is depth, or it is too late to change.
  bool axes_assumed = false;
  std::optional<SpectrumSource> spectrum;
  /// What a zero border leaves of the kernels in `planes`. They are read again on first asking.
  std::shared_future<Box> lit;
  /// What its reader holds. The first channel of a file counts it for all.
  std::size_t reader_bytes = 0;
  /// What outputs record, if resampling has changed `options`.
  std::optional<PsfOptions> asked_options;
  /// In nanometres, if its file states one.
  std::optional<double> emission;
  /// For one that the run made, the options of `rldecon psf` that make it, as JSON.
  std::string recipe;
  /// Whether its channel is of transmitted light, which is copied and not solved.
  bool copies = false;

  /// Its kernels without their zeros, and what they were prepared with. Outlines and plans share
  /// them, so that the PSF is read once. Only a device's first plan changes them.
  struct Sparse {
    std::tuple<PsfOptions, std::vector<Point>, Box, Views> key;
    std::shared_ptr<const SparsePsf> kernels;
  };
  std::shared_ptr<std::optional<Sparse>> sparse;
};

/// Gives a PSF's spectrum from a folder, where it stores those that it lacks.
using SpectrumCache =
    std::function<SpectrumSource(const PlaneSource&, Shape frame, const Options&)>;

/// Lets a run be cancelled between the planes of `source`, where set-up spends its time.
template <class Source>
Source polling(Source source, Monitor& monitor) {
  source.read = [read = source.read, &monitor](Index index, auto samples) {
    monitor.poll();
    read(index, samples);
  };
  return source;
}

/// sparse_psf, which it remembers.
std::shared_ptr<const SparsePsf> sparse_kernels(const Psf& psf, const Box& part, Shape frame,
                                                const Options& options);
/// What a plan with `options` needs to know of the PSF, which is zero outside `part`.
KernelSurvey survey_kernels(const Psf& psf, const Box& part, Shape frame, const Options& options);

/// With a `cache`, the full grid's spectrum comes from there and is stored there. Views are
/// made faster than it is read.
Plan plan_with(const Psf& psf, const Box& part, Shape frame, Options options,
               const SpectrumCache& cache);

}  // namespace rldecon::job
