#include "src/job/planner/psf.hpp"

#include <algorithm>
#include <cmath>

#include "src/options/option.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/spectrum_file/cache.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::job {
namespace {

/// Depth counts only for a z-stack.
std::optional<std::string> voxel_size_mismatch(const Psf& psf, const Input& input) {
  std::string differences;
  const auto compare = [&](char axis, std::optional<double> own, std::optional<double> other) {
    if (!sizes_differ(own, other)) return;
    differences +=
        fmt::format("{}{} {:g} against {:g}", differences.empty() ? "" : ", ", axis, *own, *other);
  };
  if (input.dimensions.volume.depth > 1 && psf.shape.depth > 1)
    compare('z', psf.voxel_size.z, input.voxel_size.z);
  compare('y', psf.voxel_size.y, input.voxel_size.y);
  compare('x', psf.voxel_size.x, input.voxel_size.x);
  if (differences.empty()) return std::nullopt;
  return "the voxel size of " + psf.name + " differs from that of " + input.name + " (" +
         differences + " micrometres). Use --psf-resample" +
         (psf.spectrum ? " with the PSF that it was made from." : ".");
}

/// Whether the PSF's first two axes look more like an image than its last two.
bool has_depths_last(Shape psf, Shape frame) {
  // With a side shorter than this, the PSF may really be a stack of narrow planes.
  constexpr Index kLeastImageSide = 8;
  const auto [depth, height, width] = psf;
  if (std::min(depth, height) < kLeastImageSide || height == width ||
      (height == frame.height && width == frame.width))
    return false;
  // A crop around a bead leaves the sides of a plane within a quarter of each other.
  const bool oblong = 4 * std::max(height, width) > 5 * std::min(height, width);
  return (depth == height && oblong) || (depth == frame.height && height == frame.width) ||
         std::min(depth, height) > 2 * width;
}

}  // namespace

std::vector<Psf> open_psfs(const std::string& input, const Job& job, FileSet& files,
                           Monitor& monitor) {
  files.insert(io::split_input(input).file);
  if (!job.arrays.contains(input) && spectrum_file::is_spectrum_file(input)) {
    const spectrum_file::StoredSpectrum stored = spectrum_file::open_spectrum(input);
    refuse_contradictions(job, stored.source);
    for (const std::string& line : stored.warnings) monitor.warn(line);
    return {{.name = input,
             .shape = stored.source.psf_shape,
             .voxel_size = stored.voxel_size,
             .hash = stored.psf_hash,
             .options = stored.source.options,
             .spectrum = stored.source}};
  }
  const io::Hyperstack stack(open_input(input, job, monitor), io::Reading::stack,
                             job.psf_selection);
  std::size_t reader_bytes = stack.limit_buffers(side_read_ahead_of(job));
  for (const std::filesystem::path& part : stack.info().files) files.insert(part);
  for (const std::string& line : stack.info().notes) monitor.note(line);
  std::vector<Psf> psfs;
  for (Index channel = 0; channel < stack.dimensions().channels; ++channel) {
    const PlaneSource planes = stack.planes({.channel = channel});
    const PsfOptions options = job.psf_options(planes.shape.depth);
    psfs.push_back(
        {.name = input,
         .shape = planes.shape,
         .voxel_size = stack.info().voxel_size,
         .hash = io::hash_stack(polling(planes, monitor), job.options.threads),
         .options = options,
         .planes = planes,
         .axes_assumed = job.psf_selection.axes.empty() && !stack.info().voxel_size.z,
         .lit = std::async(std::launch::deferred, lit_part, polling(planes, monitor), options),
         .reader_bytes = std::exchange(reader_bytes, 0)});
  }
  return psfs;
}

std::shared_ptr<const SparsePsf> sparse_kernels(const Psf& psf, const Box& part, Shape frame,
                                                const Options& options) {
  const bool has_hot_pixels = !psf.spectrum && has_cameras_pixels(psf.shape, frame, options);
  const std::tuple key{options.psf,
                       has_hot_pixels ? options.camera.hot_pixels : std::vector<Point>(), part,
                       options.views};
  std::optional<Psf::Sparse>& known = *psf.sparse;
  if (!known || known->key != key) {
    known = {key, psf.spectrum
                      ? sparse_psf(*psf.spectrum, options)
                      : sparse_psf(without_hot_pixels(psf.planes, frame, options), part, options)};
  }
  return known->kernels;
}

KernelSurvey survey_kernels(const Psf& psf, const Box& part, Shape frame, const Options& options) {
  return {psf.shape, part,
          may_use_views(options) ? sparse_kernels(psf, part, frame, options) : nullptr};
}

Plan plan_with(const Psf& psf, const Box& part, Shape frame, Options options,
               const std::filesystem::path& cache) {
  check_options(psf.shape, frame, options);
  KernelSurvey kernels = survey_kernels(psf, part, frame, options);
  if (std::optional<Plan> plan = PlanInternals::on_views(kernels, frame, options))
    return std::move(*plan);
  // The full grid needs the room. Where it was the cost model's choice, that need not be made
  // again.
  if (kernels.sparse) {
    (*psf.sparse)->kernels = kernels.sparse = nullptr;
  } else if (*psf.sparse && (*psf.sparse)->kernels) {
    psf.sparse->reset();
  }
  options.views = Views::off;
  if (psf.spectrum) return {*psf.spectrum, frame, options};
  if (cache.empty()) return {psf.planes, frame, options};
  return {spectrum_file::cached_spectrum(cache, psf.planes, frame, options).source, frame, options};
}

std::optional<double> depth_spacing(const Psf& psf) {
  const std::vector<Index>& planes = psf.options.planes;
  if (!psf.voxel_size.z || planes.size() < 2) return psf.voxel_size.z;
  const Index step = planes[1] - planes[0];
  const auto uneven = [step](Index plane, Index next) { return next - plane != step; };
  if (step == 0 || std::ranges::adjacent_find(planes, uneven) != planes.end()) return std::nullopt;
  return *psf.voxel_size.z * static_cast<double>(std::abs(step));
}

bool sizes_differ(std::optional<double> one, std::optional<double> other) {
  // Above the rounding of a size typed with three digits, and below any change of objective.
  constexpr double kTolerance = 0.01;
  return one && other && std::abs(*one - *other) > kTolerance * *other;
}

std::vector<std::string> mismatches(const Psf& psf, const Input& input) {
  std::vector<std::string> warnings;
  if (const auto mismatch = voxel_size_mismatch(psf, input)) warnings.push_back(*mismatch);
  const Shape& frame = input.dimensions.volume;
  if (frame.height != frame.width && psf.shape.height == frame.width &&
      psf.shape.width == frame.height) {
    warnings.push_back(psf.name + " is " + to_string(psf.shape) + " and " + input.name + " is " +
                       to_string(frame) + ", so one may be transposed. See --psf-axes and --axes.");
  }
  if (psf.axes_assumed && has_depths_last(psf.shape, frame)) {
    warnings.push_back(psf.name + " is read as " + to_string(psf.shape) +
                       " with its depths first. If they are last, use --psf-axes YXZ; --psf-axes "
                       "ZYX says that they are not.");
  }
  if (psf.options.model == Model::volume && psf.shape.depth > 1 && frame.depth == 1 &&
      input.dimensions.frames > 1) {
    warnings.push_back(input.name +
                       " labels its planes as time points, so each is deconvolved alone with " +
                       "the 3D PSF. If they are slices, say so with --axes, as in --axes ZYX.");
  }
  return warnings;
}

}  // namespace rldecon::job
