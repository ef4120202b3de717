#include "src/solver/sparse_psf.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/psf_kernels.hpp"

namespace rldecon {
namespace {

/// The samples whose magnitude is above `floor`, for a kernel that begins at `corner`. Nothing if
/// they would take more than `most_bytes`.
std::optional<SparsePsf::Kernel> runs_above(StackView kernel, Point corner, float floor,
                                            std::size_t most_bytes) {
  const auto is_lit = [floor](float value) { return std::abs(value) > floor; };
  SparsePsf::Kernel sparse;
  for (Index y = 0; y < kernel.shape.height; ++y) {
    const auto row = kernel.samples().subspan(y * kernel.shape.width, kernel.shape.width);
    // Most rows are dark. This loop vectorises, and a search does not.
    int left = 0;
    for (const float value : row) left += int{is_lit(value)};
    for (auto end = row.begin(); left > 0;) {
      const auto first = std::find_if(end, row.end(), is_lit);
      end = std::find_if_not(first, row.end(), is_lit);
      sparse.runs.push_back({static_cast<int>(corner.y + y),
                             static_cast<int>(corner.x + (first - row.begin())),
                             static_cast<int>(end - first)});
      sparse.values.insert(sparse.values.end(), first, end);
      left -= sparse.runs.back().length;
    }
    if (sparse.bytes() > most_bytes) return std::nullopt;
  }
  return sparse;
}

/// A kernel that is lit beyond this leaves no gaps between lenslets, and its copy would be large.
std::size_t most_bytes_for(Shape kernel, const Options& options) {
  return options.views == Views::on ? SIZE_MAX : sizeof(float) * kernel.size() / 4;
}

/// Whether the samples up to `floor` are no more than the error of a float32 transform. Such errors
/// cancel in a sum, whereas the faintest haze adds up.
bool is_rounding_error(StackView kernel, float floor) {
  constexpr double kLargestShare = 2e-6;
  double light = 0;
  double faint = 0;
  double squares = 0;
  double faint_squares = 0;
#pragma omp simd reduction(+ : light, faint, squares, faint_squares)
  for (Index i = 0; i < kernel.shape.size(); ++i) {
    const double value = kernel.data[i];
    const double dropped = std::abs(kernel.data[i]) > floor ? 0 : value;
    light += value;
    faint += dropped;
    squares += value * value;
    faint_squares += dropped * dropped;
  }
  return std::abs(faint) <= kLargestShare * std::abs(light) &&
         faint_squares <= kLargestShare * kLargestShare * squares;
}

}  // namespace

std::size_t SparsePsf::bytes() const {
  std::size_t total = 0;
  for (const Kernel& kernel : kernels) total += kernel.bytes();
  return total;
}

std::shared_ptr<const SparsePsf> sparse_psf(const PlaneSource& psf, const Box& part,
                                            const Options& options) {
  const auto sparse = std::make_shared<SparsePsf>();
  sparse->shape = kernel_shape(psf.shape, options.psf);
  PsfKernels kernels(psf, part,
                     {.psf = options.psf,
                      .threads = options.threads,
                      .warn = [&](const std::string& line) { sparse->warnings.push_back(line); }});
  for (Index k = 0; k < kernels.count(); ++k) {
    const PsfKernels::Kernel kernel = kernels.read(k);
    auto runs = runs_above(kernel.samples, part.corner, 0, most_bytes_for(sparse->shape, options));
    if (!runs) return nullptr;
    runs->sum = kernel.sum;
    sparse->kernels.push_back(std::move(*runs));
  }
  sparse->origin = kernels.origin();
  sparse->normalized_sums = kernels.normalized_sums();
  return sparse;
}

std::shared_ptr<const SparsePsf> sparse_psf(const SpectrumSource& spectrum,
                                            const Options& options) {
  check_spectrum(spectrum);
  // Of the kernel's peak. Two transforms leave errors of up to 2e-7.
  constexpr float kLargestError = 4e-7F;
  const auto sparse = std::make_shared<SparsePsf>();
  sparse->shape = kernel_shape(spectrum.psf_shape, spectrum.options);
  sparse->origin = spectrum.origin;
  sparse->normalized_sums = spectrum.kernel_sums;
  for (Index k = 0; k < spectrum.kernel_count(); ++k) {
    const Stack kernel = kernel_of(spectrum, k, options.threads);
    const float* samples = kernel.view().data;
    float peak = 0;
#pragma omp simd reduction(max : peak)
    for (Index i = 0; i < sparse->shape.size(); ++i) peak = std::max(peak, std::abs(samples[i]));
    const float floor = is_rounding_error(kernel, kLargestError * peak) ? kLargestError * peak : 0;
    auto runs = runs_above(kernel, {}, floor, most_bytes_for(sparse->shape, options));
    if (!runs) return nullptr;
    runs->sum = spectrum.kernel_sums[k];
    sparse->kernels.push_back(std::move(*runs));
  }
  return sparse;
}

Patches::Patches(const SparsePsf& psf, int cell)
    : cell_(cell), columns_(divide_rounding_up(psf.shape.width, cell) + 2) {
  constexpr int kDark = -2;
  constexpr int kLit = -1;
  const auto for_each_run = [&](const auto& visit) {
    for (const SparsePsf::Kernel& kernel : psf.kernels) std::ranges::for_each(kernel.runs, visit);
  };
  owners_.assign((divide_rounding_up(psf.shape.height, cell) + 2) * columns_, kDark);
  for_each_run([&](const SparsePsf::Run& run) {
    std::fill(&owners_[cell_at(run.y, run.x)], &owners_[cell_at(run.y, run.x + run.length - 1)] + 1,
              kLit);
  });

  // Connected components, by flood fill.
  int count = 0;
  std::vector<Index> frontier;
  for (Index seed = 0; seed < std::ssize(owners_); ++seed) {
    if (owners_[seed] != kLit) continue;
    owners_[seed] = count;
    for (frontier = {seed}; !frontier.empty();) {
      const Index at = frontier.back();
      frontier.pop_back();
      for_each_point({{0, -1, -1}, {1, 3, 3}}, [&](Point step) {
        const Index next = at + step.y * columns_ + step.x;
        if (owners_[next] != kLit) return;
        owners_[next] = count;
        frontier.push_back(next);
      });
    }
    ++count;
  }

  std::vector<std::optional<Box>> boxes(count);
  for_each_run([&](const SparsePsf::Run& run) {
    enclose(boxes[owner(run)], {{0, run.y, run.x}, {1, 1, run.length}});
  });
  for (const std::optional<Box>& box : boxes) boxes_.push_back(*box);
}

}  // namespace rldecon
