// Convolves a light field lenslet by lenslet on a GPU, as src/convolve/views does on the CPU.
#include <algorithm>
#include <array>

#include "kernels/cuda/batch_operations.cuh"
#include "kernels/cuda/view_operations.cuh"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/convolve/cuda/cufft_plans.hpp"
#include "src/convolve/views/placement.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

/// cuFFT's bits depend on its plan, so it always takes this many frames, and the last call of a
/// batch is padded. Then no frame's bits depend on the size of its batch, and a lone frame does not
/// pay for a whole one. Two also keep every call's real data 8-byte aligned.
constexpr Index kFramesPerTransform = 2;

/// A view's rows are short. Narrower rows of threads leave fewer idle at the end, and spread a
/// row's index arithmetic over more columns.
constexpr int kViewLanes = 64;

/// The room for a batch, in elements.
struct ViewScratch {
  ViewScratch(const Workload& job, Index batch)
      : frames(divide_rounding_up(batch, kFramesPerTransform) * kFramesPerTransform),
        pixels(frames * std::max(job.kernels, std::ssize(job.views)) * job.grid.size()),
        plane_bins(frames * job.kernels * bin_count(job.grid)),
        view_bins(frames * std::ssize(job.views) * bin_count(job.grid)) {}

  Index frames;
  Index pixels;
  Index plane_bins;
  Index view_bins;
};

Index matrix_bins(const Workload& job) {
  return job.kernels * std::ssize(job.views) * bin_count(job.grid);
}

/// The table of AddPieces.
struct PieceTable {
  PieceTable(ComputeDevice& device, const std::vector<std::vector<kernels::RowPiece>>& rows) {
    std::vector<int> starts{0};
    std::vector<kernels::RowPiece> all;
    for (const auto& row : rows) {
      all.insert(all.end(), row.begin(), row.end());
      starts.push_back(static_cast<int>(all.size()));
    }
    row_starts = {device, starts};
    pieces = {device, all};
  }
  PieceTable() = default;

  [[nodiscard]] kernels::AddPieces from(const float* source, float* target, Index width) const {
    return {row_starts.data(), pieces.data(), source, target, static_cast<int>(width)};
  }

  DeviceArray<int> row_starts;
  DeviceArray<kernels::RowPiece> pieces;
};

/// An update is: gather the views of the ratio and transform them; multiply by the conjugate
/// matrices; invert, update and transform the planes; multiply; invert and place the views.
class GpuViewConvolver final : public Convolver {
 public:
  GpuViewConvolver(GpuDevice& device, const Workload& workload)
      : device_(device),
        job_(workload),
        views_(std::ssize(job_.views)),
        bins_(bin_count(job_.grid)) {
    plans_ = CufftPlans::make(job_.grid,
                              {kFramesPerTransform * job_.kernels, kFramesPerTransform * views_},
                              device_.stream());
    device_.claim(view_convolver_bytes(job_) + (plans_ ? plans_->work_bytes() : 0));
    if (!plans_) device_.throw_gpu_full("has no room for cuFFT's tables");
    work_area_ = device_.allocate(plans_->work_bytes());
    plans_->set_work_area(work_area_.get());
    matrix_ = {device_, matrix_bins(job_)};
    make_tables();
    reserve(job_.batch);
  }

  [[nodiscard]] std::string name() const override { return "cufft"; }
  [[nodiscard]] kernels::VolumeLayout layout() const override { return row_major_layout(job_); }
  [[nodiscard]] kernels::Extent reach() const override { return reach_; }

  void reserve(int frames) override {
    if (frames <= room_) return;
    const ViewScratch sizes(job_, frames);
    // If one of these fails, the others still serve the batches that they served before.
    grids_ = {device_, sizes.pixels};
    plane_spectra_ = {device_, sizes.plane_bins};
    view_spectra_ = {device_, sizes.view_bins};
    room_ = sizes.frames;
  }

  void set_kernel(Index kernel, std::span<const float> host, float scale) override {
    device_.upload(grids_.data(), host.data(), host.size_bytes());
    transform(views(), 1);
    const auto [rows, columns, spans] = half_spectrum(job_.grid);
    const auto factor = static_cast<float>(scale / static_cast<double>(job_.grid.size()));
    launch_map(device_.stream(), {views_ * rows, columns},
               kernels::ScaleSpectrum{view_spectra_.data(), columns, factor,
                                      matrix_.data() + kernel * views_ * bins_, columns});
  }

  void project_batch(std::span<const Operands> frames) override {
    map_frames(frames, rows_of(job_.kernels), [&](const Operands& frame, Index i) {
      return kernels::PadVolume{box(), frame.rule.estimate, grids_of(planes(), i)};
    });
    planes_to_images(frames);
  }

  void back_project(float* image, float* volume) override {
    images_to_planes(std::array{Operands{image}});
    launch_map(device_.stream(), rows_of(job_.kernels),
               kernels::CropVolume{box(), grids_.data(), volume});
  }

  void update_batch(std::span<const Operands> frames, bool reproject) override {
    images_to_planes(frames);
    map_frames(frames, rows_of(job_.kernels), [&](const Operands& frame, Index i) {
      return kernels::UpdateVolume{box(), frame.rule, 0, reproject, grids_of(planes(), i)};
    });
    if (reproject) planes_to_images(frames);
  }

 private:
  using Side = kernels::MultiplyViews::Side;

  void make_tables() {
    const ViewPlacement placement(job_);
    const Shape grid = job_.grid;
    std::vector<std::vector<kernels::RowPiece>> of_views(views_ * grid.height);
    std::vector<std::vector<kernels::RowPiece>> of_image(job_.image.height);
    for (Index view = 0; view < views_; ++view) {
      for (const auto& part : placement.segments(view, 0, grid.height)) {
        const Index row = view * grid.height + part.row;
        const auto x = static_cast<int>(part.pixel % job_.image.width);
        of_views[row].push_back({part.column, part.column + part.length, part.pixel});
        of_image[part.pixel / job_.image.width].push_back(
            {x, x + part.length, row * grid.width + part.column});
      }
    }
    gathering_ = {device_, of_views};
    placing_ = {device_, of_image};
    spans_ = {device_, placement.reach()};
    reach_ = {std::ssize(placement.reach()), static_cast<int>(job_.image.width), spans_.data()};
  }

  /// Leaves the back-projections in grids_.
  void images_to_planes(std::span<const Operands> frames) {
    map_frames(frames, rows_of(views_), [&](const Operands& frame, Index i) {
      return gathering_.from(frame.image, grids_of(views(), i), job_.grid.width);
    });
    convolve(views(), planes(), /*adjoint=*/true, std::ssize(frames));
  }

  /// Projects the planes in grids_.
  void planes_to_images(std::span<const Operands> frames) {
    convolve(planes(), views(), /*adjoint=*/false, std::ssize(frames));
    map_frames(frames, reach_, [&](const Operands& frame, Index i) {
      return placing_.from(grids_of(views(), i), frame.image, job_.image.width);
    });
  }

  /// Replaces one side's grids with the other's.
  void convolve(Side from, Side to, bool adjoint, Index frames) {
    using kernels::MultiplyViews;
    transform(from, frames);
    const Index blocks = divide_rounding_up(bins_, MultiplyViews::kBins) *
                         divide_rounding_up(frames, MultiplyViews::kFrames);
    launch(device_.stream(), dim3(static_cast<unsigned>(blocks)),
           MultiplyViews{from, to, matrix_.data(), adjoint, bins_, static_cast<int>(frames)});
    for (Index i = 0; i < frames; i += kFramesPerTransform) {
      plans_->inverse_destroying(kFramesPerTransform * to.count, spectra_of(to, i),
                                 grids_of(to, i));
    }
  }

  void transform(Side side, Index frames) {
    for (Index i = 0; i < frames; i += kFramesPerTransform) {
      plans_->forward(kFramesPerTransform * side.count, grids_of(side, i), spectra_of(side, i));
    }
  }

  template <class Make>
  void map_frames(std::span<const Operands> frames, kernels::Extent extent, const Make& make) {
    launch_maps(
        device_.stream(), extent, std::ssize(frames), [&](Index i) { return make(frames[i], i); },
        kViewLanes);
  }

  [[nodiscard]] Side planes() const {
    return {plane_spectra_.data(), static_cast<int>(job_.kernels), static_cast<int>(views_)};
  }
  [[nodiscard]] Side views() const { return {view_spectra_.data(), static_cast<int>(views_), 1}; }
  [[nodiscard]] float* grids_of(Side side, Index frame) const {
    return grids_.data() + frame * side.count * job_.grid.size();
  }
  [[nodiscard]] float2* spectra_of(Side side, Index frame) const {
    return side.spectra + frame * side.count * bins_;
  }
  [[nodiscard]] kernels::Extent rows_of(Index grids) const {
    return extent_of({grids, job_.grid.height, job_.grid.width});
  }
  [[nodiscard]] kernels::BoxInGrid box() const {
    return {1, static_cast<int>(job_.grid.height), static_cast<int>(job_.grid.width),
            1, static_cast<int>(job_.box.height),  static_cast<int>(job_.box.width)};
  }

  GpuDevice& device_;
  Workload job_;
  Index views_;
  Index bins_;
  /// The frames that the scratch holds.
  Index room_ = 0;
  kernels::Extent reach_;
  // As in CufftConvolver, the plans must outlive the memory.
  std::unique_ptr<CufftPlans> plans_;
  DeviceMemory work_area_;
  /// [plane][view][bin], with the transforms' normalisation multiplied in.
  DeviceArray<float2> matrix_;
  PieceTable gathering_;
  PieceTable placing_;
  DeviceArray<kernels::RowSpan> spans_;
  /// The planes of all frames, or their views, by turns.
  DeviceArray<float> grids_;
  DeviceArray<float2> plane_spectra_;
  DeviceArray<float2> view_spectra_;
};

}  // namespace

std::size_t view_convolver_bytes(const Workload& workload) {
  const ViewScratch scratch(workload, workload.batch);
  // The tables are under a megabyte, and come out of the reserve.
  return common_bytes(workload, row_major_layout(workload)) + float_bytes(scratch.pixels) +
         DeviceArray<float2>::bytes_of(matrix_bins(workload) + scratch.plane_bins +
                                       scratch.view_bins);
}

std::unique_ptr<Convolver> make_view_convolver(GpuDevice& device, const Workload& workload) {
  return std::make_unique<GpuViewConvolver>(device, workload);
}

}  // namespace rldecon::cuda
