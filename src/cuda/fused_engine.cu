// The engine for power-of-two planes: three sweeps of our own transforms, with the multiplications
// and the update inside them. Its CPU twin is in src/cpu.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/cuda/column_sweeps.cuh"
#include "kernels/cuda/row_sweeps.cuh"
#include "src/cuda/engines.hpp"
#include "src/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

using kernels::kLongestLine;
using kernels::kPointsPerThread;
using kernels::kShortestLine;

/// A column sweep is split into groups of pairs until it has this many threads, which is about
/// what an H100 holds at once. A constant, since the order of a sum decides its bits.
constexpr Index kWantedColumnThreads = Index{1} << 16;

Index round_up(Index value, Index step) { return divide_rounding_up(value, step) * step; }

/// See Strips::rows.
int stored_rows(Shape box) { return static_cast<int>(round_up(box.height, 4)); }

/// See LineFft::twiddles.
std::vector<float2> line_twiddles(Index length) {
  std::vector<float2> table;
  const auto append = [&](Index radix, Index points) {
    for (Index r = 0; r < radix; ++r) {
      for (Index k = 0; k < points / radix; ++k) {
        const double angle =
            -2 * std::numbers::pi * static_cast<double>(r * k) / static_cast<double>(points);
        table.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
  };
  append(kPointsPerThread, kShortestLine);
  append(length / kShortestLine, length);
  return table;
}

/// Launches Sweep<length>{arguments...}.
template <template <int> class Sweep, int N = kShortestLine, class... Arguments>
void launch_sweep(cudaStream_t stream, Index length, dim3 grid, const Arguments&... arguments) {
  if (length == N) {
    launch(stream, grid, Sweep<N>{{}, arguments...});
  } else if constexpr (N < kLongestLine) {
    launch_sweep<Sweep, 2 * N>(stream, length, grid, arguments...);
  }
}

struct FusedGeometry {
  kernels::VolumeLayout layout;
  int pairs;
  int groups;
  std::size_t vector_bytes;
  std::size_t unit_bytes;
  std::size_t plane_bytes;
  std::size_t image_bytes;

  explicit FusedGeometry(const Workload& job) {
    constexpr Index kFloatsPerCacheLine = 32;
    const int shift = kernels::band_shift_for(static_cast<int>(job.grid.width));
    const Index column_threads = job.grid.size() / kPointsPerThread;
    pairs = static_cast<int>((job.kernels + 1) / 2);
    groups = static_cast<int>(std::clamp<Index>(kWantedColumnThreads / column_threads, 1, pairs));
    layout = {job.kernels, stored_rows(job.box) >> shift, shift,
              static_cast<int>(round_up(job.box.width << shift, kFloatsPerCacheLine)), nullptr};
    vector_bytes = static_cast<std::size_t>(pairs * column_threads) * sizeof(uint4) *
                   kernels::PackedPart::kVectors;
    unit_bytes = static_cast<std::size_t>(pairs * job.grid.width) * sizeof(float);
    // At set-up these two hold a whole kernel, before and after its rows are transformed.
    const auto row_bytes = static_cast<std::size_t>(job.grid.width) * sizeof(float2);
    plane_bytes =
        row_bytes * std::max<Index>(Index{pairs} * stored_rows(job.box), job.grid.height / 2);
    image_bytes =
        row_bytes * std::max<Index>(Index{groups} * stored_rows(job.image), job.grid.height);
  }
};

class FusedEngine final : public GpuEngine {
 public:
  FusedEngine(const Workload& workload, int card)
      : GpuEngine("fused", card, FusedGeometry(workload).layout), job_(workload), shape_(workload) {
    claim(fused_engine_bytes(job_));
    row_twiddles_ = upload_twiddles(job_.grid.width);
    column_twiddles_ = upload_twiddles(job_.grid.height);
    vectors_ = allocate(shape_.vector_bytes);
    units_ = allocate(shape_.unit_bytes);
    planes_ = allocate(shape_.plane_bytes);
    images_ = allocate(shape_.image_bytes);
  }

  void set_kernel(Index kernel, std::span<const float> host, float scale) override {
    upload(planes_.get(), host.data(), host.size_bytes());
    sweep_rows<kernels::ForwardRows>(image_rows(job_.grid), as<float>(planes_));
    add_kernel(kernel, false, scale);
  }

  void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                           float scale) override {
    upload(images_.get(), host.data(), host.size_bytes());
    add_kernel(kernel, true, scale);
  }

  void project(const float* volume, float* image) override {
    sweep_rows<kernels::ForwardRows>(volume_rows(), volume);
    finish_projection(image);
  }

  void back_project(float* image, float* volume) override {
    begin_back_projection(image);
    sweep_rows<kernels::InverseRows>(volume_rows(), 1, volume);
  }

  void update(float* image, const kernels::UpdateRule& rule, bool reproject) override {
    begin_back_projection(image);
    sweep_rows<kernels::UpdateRows>(volume_rows(), rule, reproject);
    if (reproject) finish_projection(image);
  }

 private:
  DeviceMemory upload_twiddles(Index length) {
    const std::vector<float2> table = line_twiddles(length);
    DeviceMemory memory = allocate(table.size() * sizeof(float2));
    upload(memory.get(), table.data(), table.size() * sizeof(float2));
    return memory;
  }

  void begin_back_projection(const float* image) {
    sweep_rows<kernels::ForwardRows>(image_rows(job_.image), image);
    sweep_columns<kernels::BackProjectColumns>(job_.image, shape_.groups);
  }

  void finish_projection(float* image) {
    sweep_columns<kernels::ProjectColumns>(job_.image, shape_.groups);
    sweep_rows<kernels::InverseRows>(image_rows(job_.image), shape_.groups, image);
  }

  void add_kernel(Index kernel, bool from_rfft2, float scale) {
    const float size = scale / static_cast<float>(job_.grid.size());
    const kernels::Bin factor = kernel % 2 == 0 ? kernels::Bin{size, 0} : kernels::Bin{0, -size};
    sweep_columns<kernels::AddKernelColumns>(job_.grid, 1, from_rfft2, static_cast<int>(kernel / 2),
                                             factor);
  }

  template <template <int> class Sweep, class... Arguments>
  void sweep_rows(const kernels::RowArguments& rows, const Arguments&... arguments) {
    const Index planes = (rows.real.layout.slices + 1) / 2;
    const dim3 grid(static_cast<unsigned>(planes * (rows.planes.rows >> shape_.layout.band_shift)));
    launch_sweep<Sweep>(stream(), job_.grid.width, grid, rows, arguments...);
  }

  template <template <int> class Sweep, class... Arguments>
  void sweep_columns(Shape image, int groups, const Arguments&... arguments) {
    const kernels::ColumnArguments columns{as<float2>(column_twiddles_),
                                           {as<uint4>(vectors_), as<float>(units_), width()},
                                           shape_.pairs,
                                           volume_rows().planes,
                                           image_rows(image).planes};
    const dim3 grid(static_cast<unsigned>(width() / kernels::kStripWidth),
                    static_cast<unsigned>(groups));
    launch_sweep<Sweep>(stream(), job_.grid.height, grid, columns, arguments...);
  }

  [[nodiscard]] kernels::RowArguments volume_rows() const {
    return {as<float2>(row_twiddles_),
            {shape_.layout, static_cast<int>(job_.box.height), static_cast<int>(job_.box.width)},
            {as<float2>(planes_), stored_rows(job_.box), width()}};
  }

  [[nodiscard]] kernels::RowArguments image_rows(Shape image) const {
    const auto height = static_cast<int>(image.height);
    const auto columns = static_cast<int>(image.width);
    return {as<float2>(row_twiddles_),
            {{1, height, 0, columns, nullptr}, height, columns},
            {as<float2>(images_), stored_rows(image), width()}};
  }

  [[nodiscard]] int width() const { return static_cast<int>(job_.grid.width); }

  Workload job_;
  FusedGeometry shape_;
  DeviceMemory row_twiddles_;
  DeviceMemory column_twiddles_;
  DeviceMemory vectors_;
  DeviceMemory units_;
  DeviceMemory planes_;
  DeviceMemory images_;
};

}  // namespace

bool fused_engine_covers(Shape grid) {
  const auto covered = [](Index side) {
    return side >= kShortestLine && side <= kLongestLine &&
           std::has_single_bit(static_cast<std::size_t>(side));
  };
  return grid.depth == 1 && covered(grid.height) && covered(grid.width);
}

std::size_t fused_engine_bytes(const Workload& workload) {
  const FusedGeometry shape(workload);
  return GpuEngine::common_bytes(workload, shape.layout) + shape.vector_bytes + shape.unit_bytes +
         shape.plane_bytes + shape.image_bytes;
}

std::unique_ptr<GpuEngine> make_fused_engine(const Workload& workload, int card) {
  return std::make_unique<FusedEngine>(workload, card);
}

}  // namespace rldecon::cuda
