#include "src/solver/kernel_loading.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/convolve/cpu/any_size_transform.hpp"

namespace rldecon {
namespace {

using Bin = std::complex<float>;

std::vector<double> gains_of(std::vector<double> normalized_sums, Convention convention) {
  if (convention != Convention::centered) std::ranges::fill(normalized_sums, 1);
  return normalized_sums;
}

/// What moving an image by `shift` does to the first `count` bins of its spectrum.
std::vector<std::complex<double>> phase_ramp(Index shift, Index length, Index count) {
  std::vector<std::complex<double>> ramp(count);
  for (Index k = 0; k < count; ++k) {
    const auto turns =
        static_cast<double>(wrapped(k * shift, length)) / static_cast<double>(length);
    ramp[k] = std::polar(1.0, -2 * std::numbers::pi * turns);
  }
  return ramp;
}

void shift_spectrum(BasicStackView<Bin> bins, Shape grid, Point shift, const Team& team) {
  if (shift == Point{}) return;
  const auto along_z = phase_ramp(shift.z, grid.depth, grid.depth);
  const auto along_y = phase_ramp(shift.y, grid.height, grid.height);
  const auto along_x = phase_ramp(shift.x, grid.width, bins.shape.width);
  const Shape& shape = bins.shape;
  team.for_each_range(shape.depth * shape.height, shape.width, [&](Index first, Index end) {
    for (Index row = first; row < end; ++row) {
      const std::complex<double> turn = along_z[row / shape.height] * along_y[row % shape.height];
      for (Index x = 0; x < shape.width; ++x) {
        Bin& bin = bins.data[row * shape.width + x];
        bin = Bin(std::complex<double>(bin) * (turn * along_x[x]));
      }
    }
  });
}

/// Undoes place_kernel with the origin at the corner.
void lift_kernel(StackView grid, Point origin, MutableStackView kernel) {
  const Index left = wrapped(-origin.x, grid.shape.width);
  const Index before_edge = std::min(kernel.shape.width, grid.shape.width - left);
  for_each_point({{}, {kernel.shape.depth, kernel.shape.height, 1}}, [&](Point row) {
    const float* from = &grid(wrapped(row.z - origin.z, grid.shape.depth),
                              wrapped(row.y - origin.y, grid.shape.height), 0);
    float* rest = std::copy_n(from + left, before_edge, &kernel(row.z, row.y, 0));
    std::copy_n(from, kernel.shape.width - before_edge, rest);
  });
}

void read_bins(const SpectrumSource& spectrum, Index k, std::span<Bin> bins, int threads) {
  const Shape shape = spectrum.bins_shape();
  spectrum.read(k, bins);
  check_finite(
      {reinterpret_cast<const float*>(bins.data()), {shape.depth, shape.height, 2 * shape.width}},
      named(spectrum.name, "the spectrum"), k, threads);
}

}  // namespace

std::vector<double> load_kernels(Convolver& convolver, const Geometry& geometry, PsfKernels& psf,
                                 Point origin, const PsfOptions& options) {
  Stack grid(geometry.grid());
  for (Index k = 0; k < geometry.kernels; ++k) {
    const PsfKernels::Kernel kernel = psf.read(k);
    place_kernel(kernel.samples, origin - psf.part().corner,
                 geometry.point(&GridAxis::kernel_shift), grid.mutable_view(), psf.team());
    convolver.set_kernel(k, grid.view().samples(), kernel_scale(kernel.sum, options));
  }
  return gains_of(psf.normalized_sums(), options.convention);
}

std::vector<double> load_kernels(FullGridConvolver& convolver, const Geometry& geometry,
                                 const SpectrumSource& spectrum, int threads) {
  const Team team(threads);
  const Point shift = geometry.point(&GridAxis::kernel_shift);
  const Shape shape = spectrum.bins_shape();
  const bool same_grid = spectrum.grid == geometry.grid();
  std::vector<Bin> bins(same_grid ? shape.size() : 0);
  Stack grid = same_grid ? Stack() : Stack(geometry.grid());
  for (Index k = 0; k < geometry.kernels; ++k) {
    const float scale = kernel_scale(spectrum.kernel_sums[k], spectrum.options);
    if (same_grid) {
      read_bins(spectrum, k, bins, threads);
      shift_spectrum({bins.data(), shape}, spectrum.grid, shift, team);
      convolver.set_kernel_spectrum(k, bins, scale);
    } else {
      // Negative rounding errors stay: clipping millions of them would add up to an offset.
      place_kernel(kernel_of(spectrum, k, threads), spectrum.origin, shift, grid.mutable_view(),
                   team);
      convolver.set_kernel(k, grid.view().samples(), scale);
    }
  }
  return gains_of(spectrum.kernel_sums, spectrum.options.convention);
}

std::vector<double> load_kernels(Convolver& convolver, const Geometry& geometry,
                                 const SparsePsf& psf, const Patches& patches,
                                 const PsfOptions& options) {
  Stack grids({std::ssize(geometry.views), geometry.grid().height, geometry.grid().width});
  const auto place_of = [&](const SparsePsf::Run& run) {
    const int view = patches.owner(run);
    const Point corner = patches.boxes()[view].corner;
    return &grids.mutable_view()(view, run.y - corner.y, run.x - corner.x);
  };
  for (Index k = 0; k < geometry.kernels; ++k) {
    const SparsePsf::Kernel& kernel = psf.kernels[k];
    const float* values = kernel.values.data();
    for (const SparsePsf::Run& run : kernel.runs) {
      std::copy_n(values, run.length, place_of(run));
      values += run.length;
    }
    convolver.set_kernel(k, grids.view().samples(), kernel_scale(kernel.sum, options));
    for (const SparsePsf::Run& run : kernel.runs) std::fill_n(place_of(run), run.length, 0.0F);
  }
  return gains_of(psf.normalized_sums, options.convention);
}

Stack kernel_of(const SpectrumSource& spectrum, Index k, int threads) {
  check_spectrum(spectrum);
  std::vector<Bin> bins(spectrum.bins_shape().size());
  read_bins(spectrum, k, bins, threads);
  Stack kernel(kernel_shape(spectrum.psf_shape, spectrum.options));
  lift_kernel(cpu::inverse_transform(bins, spectrum.grid, threads), spectrum.origin,
              kernel.mutable_view());
  return kernel;
}

void check_spectrum(const SpectrumSource& spectrum) {
  const Shape kernel = kernel_shape(spectrum.psf_shape, spectrum.options);
  const Shape& grid = spectrum.grid;
  const bool centered = spectrum.options.convention == Convention::centered;
  const auto possible = [&](double sum) { return std::isfinite(sum) && (sum >= 0 || !centered); };
  const bool consistent =
      spectrum.kernel_count() == kernel_count(spectrum.psf_shape, spectrum.options) &&
      grid.depth >= kernel.depth && grid.height >= kernel.height && grid.width >= kernel.width &&
      lies_in(kernel, spectrum.origin) && std::ranges::all_of(spectrum.kernel_sums, possible) &&
      (!centered || std::ranges::max(spectrum.kernel_sums) > 0);
  require(consistent, named(spectrum.name, "the spectrum") +
                          " does not fit its own description. Make it again from the PSF.");
}

}  // namespace rldecon
