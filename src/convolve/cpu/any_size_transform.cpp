#include "src/convolve/cpu/any_size_transform.hpp"

#include <numbers>
#include <vector>

#include "rldecon/spectrum.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/base/host_memory.hpp"
#include "src/convolve/grid.hpp"
#include "src/device/cpu/cpu_device.hpp"

namespace rldecon::cpu {
namespace {

using Bin = std::complex<float>;

/// Bluestein's transform of any length: since jk = (j^2 + k^2 - (k - j)^2) / 2, it is a
/// convolution with a chirp, between two products with it. The column sweep does the convolution.
class ChirpTransform {
 public:
  explicit ChirpTransform(Index length)
      : kernel_set_(kernel_set_for(Simd::automatic)),
        lanes_(kernel_set_.lanes),
        padded_(static_cast<int>(fast_length(2 * length - 1))),
        plan_(1, padded_),
        chirp_(length),
        chirp_spectrum_(allocate_zeroed<float>(line_size())) {
    for (Index j = 0; j < length; ++j) {
      const auto half_turns =
          static_cast<double>(j * j % (2 * length)) / static_cast<double>(length);
      chirp_[j] = Bin(std::polar(1.0, -std::numbers::pi * half_turns));
      const Bin tap = std::conj(chirp_[j]) / static_cast<float>(padded_);
      for (Index lane = 0; lane < lanes_; ++lane) {
        put(chirp_spectrum_.get(), j, lane, tap);
        put(chirp_spectrum_.get(), wrapped(-j, padded_), lane, tap);
      }
    }
    kernel_set_.sweep_column(task_on(chirp_spectrum_.get()));
  }

  /// Transforms `data`, an array of [any, length, inner], along its middle axis.
  void apply(std::span<Bin> data, Index inner, const Team& team) const {
    const Index length = std::ssize(chirp_);
    const Index count = std::ssize(data) / length;
    const auto work = allocate_zeroed<float>(line_size() * team.threads());
    team.for_each(divide_rounding_up(count, lanes_), [&](Index group, int thread) {
      float* line = work.get() + thread * line_size();
      const auto for_each_value = [&](const auto& visit) {
        for (Index lane = 0, i = group * lanes_; lane < lanes_ && i < count; ++lane, ++i) {
          Bin* first = data.data() + i / inner * length * inner + i % inner;
          for (Index j = 0; j < length; ++j) visit(first[j * inner], j, lane);
        }
      };
      std::fill_n(line, line_size(), 0.0F);
      for_each_value(
          [&](Bin value, Index j, Index lane) { put(line, j, lane, value * chirp_[j]); });
      kernels::cpu::ColumnTask task = task_on(line);
      task.forward_kernel = chirp_spectrum_.get();
      task.target = line;
      kernel_set_.sweep_column(task);
      for_each_value([&](Bin& value, Index j, Index lane) {
        value = Bin(line[2 * j * lanes_ + lane], line[(2 * j + 1) * lanes_ + lane]) * chirp_[j];
      });
    });
  }

 private:
  [[nodiscard]] std::size_t line_size() const { return 2 * lanes_ * padded_; }

  void put(float* line, Index j, Index lane, Bin value) const {
    line[2 * j * lanes_ + lane] = value.real();
    line[(2 * j + 1) * lanes_ + lane] = value.imag();
  }

  [[nodiscard]] kernels::cpu::ColumnTask task_on(float* line) const {
    const kernels::cpu::StoredRows whole{1, padded_, padded_};
    return {.steps = plan_.steps(),
            .grid_height = padded_,
            .line = line,
            .source = line,
            .source_rows = whole,
            .target_rows = whole,
            .upcoming = {.strips = {line}}};
  }

  const kernels::cpu::KernelSet& kernel_set_;
  Index lanes_;
  int padded_;
  LinePlan plan_;
  std::vector<Bin> chirp_;
  HostMemory<float> chirp_spectrum_;
};

void transform_every_axis(BasicStackView<Bin> data, int threads) {
  const Shape& shape = data.shape;
  Index inner = 1;
  for (const Index length : {shape.width, shape.height, shape.depth}) {
    if (length > 1) ChirpTransform(length).apply(data.samples(), inner, Team(threads));
    inner *= length;
  }
}

}  // namespace

ForwardTransform::ForwardTransform(Shape grid, int threads)
    : device_(make_device(kernel_set_for(Simd::automatic), threads)) {
  if (!is_smooth(grid)) return;
  convolver_ =
      std::make_unique<SweepConvolver>(*device_, Workload{.grid = grid, .box = grid, .image = grid},
                                       kernel_set_for(Simd::automatic));
}

void ForwardTransform::apply(StackView image, float scale, std::span<Bin> bins) {
  if (convolver_) {
    convolver_->set_kernel(0, image.samples(), scale);
    convolver_->read_kernel_spectrum(0, bins);
    return;
  }
  std::vector<Bin> all(image.samples().begin(), image.samples().end());
  const BasicStackView<Bin> whole{all.data(), image.shape};
  transform_every_axis(whole, device_->threads());
  auto next = bins.begin();
  for_each_point({{}, bins_of(image.shape)},
                 [&](Point at) { *next++ = scale * whole(at.z, at.y, at.x); });
}

Stack inverse_transform(std::span<const Bin> bins, Shape grid, int threads) {
  if (is_smooth(grid)) {
    // A kernel is the projection of a single voxel of 1.
    const kernels::cpu::KernelSet& kernel_set = kernel_set_for(Simd::automatic);
    const std::unique_ptr<ComputeDevice> device = make_device(kernel_set, threads);
    SweepConvolver convolver(*device, {.grid = grid, .image = grid}, kernel_set);
    convolver.set_kernel_spectrum(0, bins, 1);
    const DeviceArray<float> voxel(*device, convolver.layout().size());
    voxel.data()[0] = 1;
    Stack image(grid);
    convolver.project(voxel.data(), image.mutable_view().data);
    return image;
  }
  // The forward transform of the conjugate spectrum is the same real image.
  const BasicStackView<const Bin> half{bins.data(), bins_of(grid)};
  std::vector<Bin> all;
  all.reserve(grid.size());
  for_each_point({{}, grid}, [&](Point at) {
    all.push_back(at.x < half.shape.width ? std::conj(half(at.z, at.y, at.x))
                                          : half(wrapped(-at.z, grid.depth),
                                                 wrapped(-at.y, grid.height), grid.width - at.x));
  });
  transform_every_axis({all.data(), grid}, threads);
  Stack image(grid);
  std::ranges::transform(all, image.mutable_view().data,
                         [&](Bin value) { return value.real() / static_cast<float>(grid.size()); });
  return image;
}

}  // namespace rldecon::cpu
