// The convolver for the planes of kFusedLengths: three sweeps of our own transforms, with the
// multiplications and the update inside them. Its CPU twin is in src/convolve/cpu.
//
//   1. Columns: the ratio times the conjugate spectrum, and the inverse transform.
//   2. Rows: the inverse transform, the update, and the forward transform.
//   3. Columns: the forward transform, times the spectrum, summed over depth in registers.
//
// Two real planes are transformed as one complex plane, each line in place in shared memory. The
// sweeps move 7.88 volumes. The pointwise passes add 0.1, padding or a mask 1, and momentum or the
// fast method 2.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/cuda/column_sweeps.cuh"
#include "kernels/cuda/row_sweeps.cuh"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

using kernels::FusedLength;
using kernels::kFusedLengths;
using kernels::RowWork;

/// A column sweep is split into groups of pairs until it has this many threads, which is about
/// what an H100 holds at once. A constant, since the order of a sum decides its bits.
constexpr Index kWantedColumnThreads = Index{1} << 16;

Index round_up(Index value, Index step) { return divide_rounding_up(value, step) * step; }

/// See Strips::rows.
int stored_rows(Shape box) { return static_cast<int>(round_up(box.height, 4)); }

/// See LineSetup::twiddles.
std::vector<float2> line_twiddles(const FusedLength& line) {
  std::vector<float2> table;
  const auto append = [&](int radix, int tasks) {
    for (int r = 1; r < radix; ++r) {
      for (int k = 0; k < tasks && kernels::is_stored_power(r); ++k) {
        const double angle = -2 * std::numbers::pi * r * k / (radix * tasks);
        table.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
  };
  append(line.outer, line.middle * line.inner);
  append(line.middle, line.inner);
  return table;
}

/// The blocks of a sweep along one axis, with as many of their lines as shared memory holds.
struct SweepBlocks {
  const FusedLength* length;
  int threads_per_line;
  int line_shift;
  /// How many of them follow the lines in shared memory.
  int twiddles;

  SweepBlocks(Index points, kernels::BlockShape FusedLength::*axis, int shared_limit)
      : length(kernels::fused_length_from(points)),
        threads_per_line((length->*axis).threads_per_line),
        line_shift(std::countr_zero(static_cast<unsigned>((length->*axis).lines))),
        twiddles(axis == &FusedLength::columns
                     ? kernels::twiddle_count(length->outer, length->middle, length->inner)
                     : 0) {
    while (line_shift > 0 && shared_bytes() > shared_limit) --line_shift;
  }

  /// The banks serve 16 points at a time, and each line starts on its own share of them.
  [[nodiscard]] int line_stride() const {
    constexpr int kPointsAtOnce = 16;
    const int points = length->outer * kernels::part_stride(length->middle * length->inner);
    return static_cast<int>(round_up(points, kPointsAtOnce)) + (kPointsAtOnce >> line_shift);
  }
  [[nodiscard]] int shared_bytes() const {
    return ((line_stride() << line_shift) + twiddles) * static_cast<int>(sizeof(float2));
  }
  [[nodiscard]] kernels::LineSetup setup(const DeviceMemory& table) const {
    return {as<float2>(table), line_shift, line_stride()};
  }

  /// Launches the Kernel for this length.
  template <template <int> class Kernel, class Arguments>
  void launch(cudaStream_t stream, dim3 grid, const Arguments& arguments) const {
    launch_among<Kernel>(stream, grid, arguments,
                         std::make_integer_sequence<int, std::size(kFusedLengths)>{});
  }

 private:
  template <template <int> class Kernel, class Arguments, int... Entry>
  void launch_among(cudaStream_t stream, dim3 grid, const Arguments& arguments,
                    std::integer_sequence<int, Entry...> /*entries*/) const {
    const int threads = threads_per_line << line_shift;
    ((length == &kFusedLengths[Entry]
          ? cuda::launch(stream, grid, Kernel<Entry>{{}, arguments}, threads, shared_bytes())
          : void()),
     ...);
  }
};

struct FusedGeometry {
  SweepBlocks rows;
  SweepBlocks columns;
  kernels::VolumeLayout layout;
  int pairs;
  int groups;
  std::size_t word_bytes;
  std::size_t unit_bytes;
  std::size_t plane_bytes;
  std::size_t image_bytes;

  FusedGeometry(const Workload& job, int shared_limit)
      : rows(job.grid.width, &FusedLength::rows, shared_limit),
        columns(job.grid.height, &FusedLength::columns, shared_limit),
        pairs(static_cast<int>(divide_rounding_up(job.kernels, 2))) {
    constexpr Index kFloatsPerCacheLine = 32;
    const int shift = rows.line_shift;
    // Each group transforms the ratio and its own sum, which costs too much for a group of only one
    // pair.
    groups = static_cast<int>(
        std::clamp<Index>(kWantedColumnThreads / (job.grid.width * columns.threads_per_line), 1,
                          divide_rounding_up(pairs, 2)));
    layout = {job.kernels, stored_rows(job.box) >> shift, shift,
              static_cast<int>(round_up(job.box.width << shift, kFloatsPerCacheLine)), nullptr};
    word_bytes =
        static_cast<std::size_t>(pairs * job.grid.size() / 2) * sizeof(kernels::PackedBins);
    unit_bytes = static_cast<std::size_t>(pairs * job.grid.width) * sizeof(float);
    // At set-up these two hold a whole kernel, before and after its rows are transformed.
    const auto row_bytes = static_cast<std::size_t>(job.grid.width) * sizeof(float2);
    plane_bytes =
        row_bytes * std::max<Index>(Index{pairs} * stored_rows(job.box), job.grid.height / 2);
    image_bytes =
        row_bytes * std::max<Index>(Index{groups} * stored_rows(job.image), job.grid.height);
  }

  [[nodiscard]] std::size_t bytes(const Workload& job) const {
    return common_bytes(job, layout) + word_bytes + unit_bytes + plane_bytes + image_bytes;
  }
};

class FusedConvolver final : public FullGridConvolver {
 public:
  FusedConvolver(GpuDevice& device, const Workload& workload, const FusedGeometry& shape)
      : FullGridConvolver(workload.image), device_(device), job_(workload), shape_(shape) {
    device_.claim(shape_.bytes(job_));
    row_twiddles_ = upload_twiddles(*shape_.rows.length);
    column_twiddles_ = upload_twiddles(*shape_.columns.length);
    words_ = device_.allocate(shape_.word_bytes);
    units_ = device_.allocate(shape_.unit_bytes);
    planes_ = device_.allocate(shape_.plane_bytes);
    images_ = device_.allocate(shape_.image_bytes);
  }

  [[nodiscard]] std::string name() const override { return "fused"; }
  [[nodiscard]] kernels::VolumeLayout layout() const override { return shape_.layout; }

  void set_kernel(Index kernel, std::span<const float> host, float scale) override {
    device_.upload(planes_.get(), host.data(), host.size_bytes());
    sweep_image(RowWork::forward, as<float>(planes_), job_.grid);
    sweep_columns<kernels::BackProjectColumns>(job_.grid, /*pairs=*/0, /*groups=*/1);
    add_kernel(kernel, /*is_rfft2=*/false, scale);
  }

  void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                           float scale) override {
    device_.upload(images_.get(), host.data(), host.size_bytes());
    add_kernel(kernel, /*is_rfft2=*/true, scale);
  }

  void project(const float* volume, float* image) override {
    // This kind of work only reads the estimate.
    sweep_volume(RowWork::forward, {const_cast<float*>(volume)});
    finish_projection(image);
  }

  void back_project(float* image, float* volume) override {
    begin_back_projection(image);
    sweep_volume(RowWork::inverse, {volume});
  }

  void update(float* image, const kernels::UpdateRule& rule, bool reproject) override {
    begin_back_projection(image);
    sweep_volume(reproject ? RowWork::update_and_forward : RowWork::update, rule);
    if (reproject) finish_projection(image);
  }

 private:
  DeviceMemory upload_twiddles(const FusedLength& line) {
    const std::vector<float2> table = line_twiddles(line);
    DeviceMemory memory = device_.allocate(table.size() * sizeof(float2));
    device_.upload(memory.get(), table.data(), table.size() * sizeof(float2));
    return memory;
  }

  void begin_back_projection(float* image) {
    sweep_image(RowWork::forward, image, job_.image);
    sweep_columns<kernels::BackProjectColumns>(job_.image, shape_.pairs, shape_.groups);
  }

  void finish_projection(float* image) {
    sweep_columns<kernels::ProjectColumns>(job_.image, shape_.pairs, shape_.groups);
    sweep_image(RowWork::inverse, image, job_.image);
  }

  void add_kernel(Index kernel, bool is_rfft2, float scale) {
    const float size = scale / static_cast<float>(job_.grid.size());
    const kernels::Bin factor = kernel % 2 == 0 ? kernels::Bin{size, 0} : kernels::Bin{0, -size};
    launch(device_.stream(), dim3(strip_count()),
           kernels::AddToSpectrum{spectrum(), static_cast<int>(kernel / 2), factor,
                                  strips(images_, job_.grid), is_rfft2});
  }

  void sweep_volume(RowWork work, const kernels::UpdateRule& rule) {
    sweep_rows(shape_.layout, job_.box, planes_, work, rule, /*terms=*/1);
  }

  /// The inverse transform first adds up the partial sums of the groups of blocks.
  void sweep_image(RowWork work, float* image, Shape shape) {
    sweep_rows({1, static_cast<int>(shape.height), 0, static_cast<int>(shape.width)}, shape,
               images_, work, {image}, shape_.groups);
  }

  void sweep_rows(const kernels::VolumeLayout& layout, Shape box, const DeviceMemory& planes,
                  RowWork work, const kernels::UpdateRule& rule, int terms) {
    const Index bands = stored_rows(box) >> shape_.rows.line_shift;
    shape_.rows.launch<kernels::SweepRows>(
        device_.stream(), dim3(static_cast<unsigned>(divide_rounding_up(layout.slices, 2) * bands)),
        kernels::RowArguments{shape_.rows.setup(row_twiddles_), layout,
                              static_cast<int>(box.height), static_cast<int>(box.width),
                              strips(planes, box), work, rule, terms});
  }

  template <template <int> class Kernel>
  void sweep_columns(Shape image, int pairs, int groups) {
    shape_.columns.launch<Kernel>(
        device_.stream(), dim3(strip_count(), static_cast<unsigned>(groups)),
        kernels::ColumnArguments{shape_.columns.setup(column_twiddles_), spectrum(), pairs,
                                 strips(planes_, job_.box), strips(images_, image)});
  }

  [[nodiscard]] kernels::Strips strips(const DeviceMemory& memory, Shape box) const {
    return {as<float2>(memory), stored_rows(box), width(), shape_.columns.line_shift};
  }
  [[nodiscard]] kernels::PackedSpectrum spectrum() const {
    const FusedLength& column = *shape_.columns.length;
    return {as<unsigned>(words_),         as<float>(units_),        column.length(), width(),
            column.outer * column.middle, shape_.columns.line_shift};
  }
  [[nodiscard]] int width() const { return static_cast<int>(job_.grid.width); }
  [[nodiscard]] unsigned strip_count() const {
    return static_cast<unsigned>(width() >> shape_.columns.line_shift);
  }

  GpuDevice& device_;
  Workload job_;
  FusedGeometry shape_;
  DeviceMemory row_twiddles_;
  DeviceMemory column_twiddles_;
  DeviceMemory words_;
  DeviceMemory units_;
  DeviceMemory planes_;
  DeviceMemory images_;
};

}  // namespace

bool fused_convolver_covers(Shape grid) {
  return grid.depth == 1 && kernels::is_fused_length(grid.height) &&
         kernels::is_fused_length(grid.width);
}

std::size_t fused_convolver_bytes(const Workload& workload) {
  return FusedGeometry(workload, /*shared_limit=*/INT32_MAX).bytes(workload);
}

std::unique_ptr<FullGridConvolver> make_fused_convolver(GpuDevice& device,
                                                        const Workload& workload) {
  const int shared_limit = gpu_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device.index());
  return std::make_unique<FusedConvolver>(device, workload, FusedGeometry(workload, shared_limit));
}

}  // namespace rldecon::cuda
