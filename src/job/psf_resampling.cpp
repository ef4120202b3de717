#include "src/job/psf_resampling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "src/base/stack_checks.hpp"
#include "src/psf/resample.hpp"
#include "src/psf/spot.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon::job {
namespace {

/// The input's voxel in the PSF's voxels.
psf::Lengths steps_for(const Psf& psf, const Input& input, Monitor& monitor) {
  const auto step = [&](char axis, std::optional<double> io::VoxelSize::*side) {
    const std::optional<double> own = psf.voxel_size.*side;
    const std::optional<double> wanted = input.voxel_size.*side;
    if (!own || !wanted) {
      const std::string cause =
          fmt::format("--psf-resample: {} does not state its voxel size along {}",
                      own ? input.name : psf.name, axis) +
          (!own          ? ""
           : axis == 'z' ? " (give --z-step)"
                         : " (give --pixel-size)");
      if (axis != 'z' && !voxel_size_mismatch(psf, input)) throw InputError(cause);
      monitor.warn(cause + (axis == 'z' ? ", so the PSF's planes stay as they are"
                                        : ", so the PSF stays as it is along that"));
      return 1.0;
    }
    // No change of objective, binning or z step comes near this.
    constexpr double kLargestRatio = 20;
    if (std::max(*own / *wanted, *wanted / *own) > kLargestRatio) {
      throw InputError(fmt::format(
          "--psf-resample: along {}, the voxels of {} are {:g} micrometres and those "
          "of {} are {:g}. "
          "One of the two must be wrong: give the right one with --pixel-size and --z-step.",
          axis, psf.name, *own, input.name, *wanted));
    }
    return sizes_differ(own, wanted) ? *wanted / *own : 1.0;
  };
  const bool deep =
      kernel_shape(psf.shape, psf.options).depth > 1 && input.dimensions.volume.depth > 1;
  return {deep ? step('z', &io::VoxelSize::z) : 1, step('y', &io::VoxelSize::y),
          step('x', &io::VoxelSize::x)};
}

/// Covers the same space as `kernel`, with a voxel centred on `origin`, which it moves to that
/// voxel.
psf::Grid grid_for(Shape kernel, Point& origin, const psf::Lengths& steps) {
  psf::Grid grid{.step = steps};
  int axis = 0;
  for (const auto& [side, place] :
       {std::pair(&Shape::depth, &Point::z), std::pair(&Shape::height, &Point::y),
        std::pair(&Shape::width, &Point::x)}) {
    const auto in_new = [&](double voxels) { return std::llround(voxels / steps[axis]); };
    const auto old_side = static_cast<double>(kernel.*side);
    const auto old_place = static_cast<double>(origin.*place);
    if (origin.*place != kernel.*side / 2) {
      origin.*place = in_new(old_place);
      grid.shape.*side = origin.*place + 1 + in_new(old_side - 1 - old_place);
    } else {
      // An even side may cover the whole frame, so it keeps its extent. An odd side stays odd, so
      // that the PSF stays symmetrical.
      grid.shape.*side = kernel.*side % 2 == 0
                             ? std::max<Index>(in_new(old_side), 1)
                             : 2 * static_cast<Index>(old_side / steps[axis] / 2) + 1;
      origin.*place = grid.shape.*side / 2;
    }
    grid.first[axis] = old_place - static_cast<double>(origin.*place) * steps[axis];
    ++axis;
  }
  return grid;
}

/// The background goes first, while it is still level and its noise independent.
Stack resampled_kernel(const PlaneSource& planes, const PsfOptions& options, Index first,
                       const psf::Grid& grid, int threads) {
  Stack stack(kernel_shape(planes.shape, options));
  const MutableStackView kernel = stack.mutable_view();
  for (Index z = 0; z < kernel.shape.depth; ++z) planes.read(first + z, kernel.plane(z));
  check_finite(kernel, named(planes.name, "the PSF"), first);
  remove_psf_background(kernel, options, Team(threads));
  for (float& value : kernel.samples()) value = std::max(value, 0.0F);
  Stack result = psf::resampled(kernel, grid);
  psf::set_light(result.mutable_view(), psf::total_light(kernel));
  return result;
}

}  // namespace

void resample_psf(Psf& psf, const Input& input, int threads, Monitor& monitor) {
  const psf::Lengths steps = steps_for(psf, input, monitor);
  if (steps == psf::Lengths{1, 1, 1}) return;
  if (psf.spectrum) {
    throw InputError("--psf-resample: " + psf.name +
                     " is a spectrum file. Give the PSF that it was made from.");
  }
  const PsfOptions asked = psf.options;
  if (asked.convention != Convention::centered)
    throw InputError("--psf-resample needs --convention centered");
  const Shape kernel = kernel_shape(psf.shape, asked);
  // The origin is checked against the PSF as the user knows it.
  check_options(psf.shape, input.dimensions.volume, {.psf = asked});
  Point origin = stated_origin(psf.shape, asked);
  const psf::Grid grid = grid_for(kernel, origin, steps);
  const bool whole = asked.model == Model::volume;
  const Shape shape{whole ? grid.shape.depth : psf.shape.depth, grid.shape.height,
                    grid.shape.width};
  monitor.tell(Severity::info, fmt::format("resampling {} from {} to {}", psf.name,
                                           to_string(psf.shape), to_string(shape)));

  const auto kernel_from = [planes = psf.planes, asked, grid, threads](Index first) {
    return resampled_kernel(planes, asked, first, grid, threads);
  };
  // A light-field PSF is too large to hold, so its planes are resampled as they are read.
  const auto held = whole ? std::make_shared<Stack>(kernel_from(0)) : nullptr;
  psf.planes.shape = psf.shape = shape;
  psf.planes.read = [held, kernel_from](Index z, std::span<float> plane) {
    const Stack own = held ? Stack() : kernel_from(z);
    std::ranges::copy(held ? held->view().plane(z) : own.view().plane(0), plane.begin());
  };
  psf.reader_bytes +=
      sizeof(float) * (whole ? shape.size() : 2 * (kernel.size() + grid.shape.size()));
  psf.asked_options = asked;
  psf.options.background = {};
  if (std::holds_alternative<Point>(asked.origin)) psf.options.origin = origin;
  psf.lit = std::async(std::launch::deferred, lit_part, psf.planes, psf.options);
  psf.sparse->reset();
  psf.hash += fmt::format(" at {:.6g},{:.6g},{:.6g}", steps[0], steps[1], steps[2]);
  psf.voxel_size = {steps[0] == 1 ? psf.voxel_size.z : input.voxel_size.z, input.voxel_size.y,
                    input.voxel_size.x};
}

}  // namespace rldecon::job
