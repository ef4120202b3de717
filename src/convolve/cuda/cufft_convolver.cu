// The convolver for every size: batched cuFFT, with our own kernels between the transforms.
#include <algorithm>

#include "kernels/cuda/batch_operations.cuh"
#include "rldecon/spectrum.hpp"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/convolve/cuda/cufft_plans.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

/// A batch of this many pixels fills the largest GPU many times over. Going no further also keeps
/// the batch size, and with it the result's bits, from depending on how much memory is to spare.
constexpr Index kMostBatchPixels = Index{1} << 26;

struct BatchedSizes {
  std::size_t kernels;
  std::size_t image_spectrum;
  std::size_t spectra;
  std::size_t grids;

  BatchedSizes(const Workload& workload, Index batch) {
    const Index bins = bin_count(workload.grid);
    kernels = static_cast<std::size_t>(workload.kernels * bins) * sizeof(float2);
    image_spectrum = static_cast<std::size_t>(bins) * sizeof(float2);
    // With a width of 1, NumPy halves that axis and cuFFT the one before, so NumPy has more bins.
    spectra = static_cast<std::size_t>(std::max(batch * bins, bins_of(workload.grid).size())) *
              sizeof(float2);
    grids = static_cast<std::size_t>(batch * workload.grid.size()) * sizeof(float);
  }
};

/// A single batch is done with the ratio's spectrum before it starts on the sum, so they can share.
int image_spectra_for(const Workload& workload, Index batch) {
  return batch < workload.kernels ? 2 : 1;
}

std::size_t batched_bytes(const Workload& workload, Index batch) {
  const BatchedSizes sizes(workload, batch);
  return common_bytes(workload, row_major_layout(workload)) + sizes.kernels +
         image_spectra_for(workload, batch) * sizes.image_spectrum + sizes.spectra + sizes.grids;
}

class CufftConvolver final : public FullGridConvolver {
 public:
  CufftConvolver(GpuDevice& device, const Workload& workload)
      : FullGridConvolver(workload.image),
        device_(device),
        job_(workload),
        bins_(bin_count(workload.grid)),
        // cuFFT wants even real pointers 8-byte aligned, which slices of odd size are not.
        transforms_volume_directly_(workload.box == workload.grid &&
                                    workload.grid.size() % 2 == 0) {
    plan_batches();
    const BatchedSizes sizes(job_, batch_);
    kernels_ = device_.allocate(sizes.kernels);
    image_spectra_ = device_.allocate(image_spectra_for(job_, batch_) * sizes.image_spectrum);
    spectra_ = device_.allocate(sizes.spectra);
    grids_ = device_.allocate(sizes.grids);
    work_area_ = device_.allocate(plans_->work_bytes());
    plans_->set_work_area(work_area_.get());
  }

  [[nodiscard]] std::string name() const override { return "cufft"; }
  [[nodiscard]] kernels::VolumeLayout layout() const override { return row_major_layout(job_); }

  void set_kernel(Index kernel, std::span<const float> host, float scale) override {
    device_.upload(grids_.get(), host.data(), host.size_bytes());
    plans_->forward(1, as<float>(grids_), as<float2>(spectra_));
    keep_kernel(device_.stream(), kernel, bins_, scale);
  }

  void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> host,
                           float scale) override {
    device_.upload(spectra_.get(), host.data(), host.size_bytes());
    keep_kernel(device_.stream(), kernel, bins_of(job_.grid).size(), scale);
  }

  void project(const float* volume, float* image) override {
    cudaStream_t queue = device_.stream();
    for_each_batch([&](const Batch& batch) {
      if (!transforms_volume_directly_) {
        launch_map(
            queue, grid_extent(batch.count),
            kernels::PadVolume{place(job_.box), volume + batch.first_voxel, as<float>(grids_)});
      }
      add_to_sum(queue, batch, volume);
    });
    sum_to_image(queue, image);
  }

  void back_project(float* image, float* volume) override {
    cudaStream_t queue = device_.stream();
    image_to_ratio(queue, image);
    for_each_batch([&](const Batch& batch) {
      correlate(queue, batch);
      launch_map(
          queue, grid_extent(batch.count),
          kernels::CropVolume{place(job_.box), as<float>(grids_), volume + batch.first_voxel});
    });
  }

  void update(float* image, const kernels::UpdateRule& rule, bool reproject) override {
    cudaStream_t queue = device_.stream();
    const bool pad = reproject && !transforms_volume_directly_;
    image_to_ratio(queue, image);
    for_each_batch([&](const Batch& batch) {
      correlate(queue, batch);
      launch_map(
          queue, grid_extent(batch.count),
          kernels::UpdateVolume{place(job_.box), rule, batch.first_voxel, pad, as<float>(grids_)});
      if (reproject) add_to_sum(queue, batch, rule.estimate);
    });
    if (reproject) sum_to_image(queue, image);
  }

  [[nodiscard]] bool has_shrunk_batches() const {
    return divide_rounding_up(job_.kernels, batch_) >
           divide_rounding_up(job_.kernels, largest_batch());
  }

 private:
  struct Batch {
    Index first_kernel;
    Index first_voxel;
    int count;
  };

  [[nodiscard]] Index largest_batch() const {
    return std::clamp<Index>(kMostBatchPixels / job_.grid.size(), 1, job_.kernels);
  }

  /// Takes the largest batch that fits beside its own work area, which only planning reveals.
  void plan_batches() {
    Index most = largest_batch();
    while (most > 1 && batched_bytes(job_, most) > device_.free_bytes()) --most;
    for (;; most = batch_ / 2) {
      const Index batches = divide_rounding_up(job_.kernels, most);
      batch_ = divide_rounding_up(job_.kernels, batches);
      const Index last = (job_.kernels - 1) % batch_ + 1;
      plans_.reset();
      plans_ = CufftPlans::make(job_.grid, {1, batch_, last}, device_.stream());
      const std::size_t bytes = batched_bytes(job_, batch_) + (plans_ ? plans_->work_bytes() : 0);
      if (batch_ == 1 || (plans_ && bytes <= device_.free_bytes())) {
        device_.claim(bytes);
        if (!plans_) device_.throw_gpu_full("has no room for cuFFT's tables");
        return;
      }
    }
  }

  template <class Step>
  void for_each_batch(const Step& step) const {
    for (Index first = 0; first < job_.kernels; first += batch_) {
      step(Batch{first, first * job_.box.size(),
                 static_cast<int>(std::min(batch_, job_.kernels - first))});
    }
  }

  /// Stores the `bins` in spectra_ as a kernel, with the transforms' normalisation multiplied in.
  void keep_kernel(cudaStream_t queue, Index kernel, Index bins, float scale) {
    const kernels::Extent extent = half_spectrum(job_.grid);
    const auto factor = static_cast<float>(scale / static_cast<double>(job_.grid.size()));
    launch_map(queue, extent,
               kernels::ScaleSpectrum{as<float2>(spectra_), static_cast<int>(bins / extent.rows),
                                      factor, kernel_spectrum(kernel), extent.columns});
  }

  void image_to_ratio(cudaStream_t queue, const float* image) {
    if (job_.image != job_.grid) {
      launch_map(queue, grid_extent(1),
                 kernels::PadVolume{place(job_.image), image, as<float>(grids_)});
      image = as<float>(grids_);
    }
    plans_->forward(1, image, ratio_spectrum());
  }

  void sum_to_image(cudaStream_t queue, float* image) {
    if (job_.image == job_.grid) return plans_->inverse_destroying(1, sum_spectrum(), image);
    plans_->inverse_destroying(1, sum_spectrum(), as<float>(grids_));
    launch_map(queue, grid_extent(1),
               kernels::CropVolume{place(job_.image), as<float>(grids_), image});
  }

  /// Leaves the batch's back-projections in grids_.
  void correlate(cudaStream_t queue, const Batch& batch) {
    launch_map(queue, bin_extent(),
               kernels::MultiplyByConjugate{{bins_, batch.count},
                                            ratio_spectrum(),
                                            kernel_spectrum(batch.first_kernel),
                                            as<float2>(spectra_)});
    plans_->inverse_destroying(batch.count, as<float2>(spectra_), as<float>(grids_));
  }

  /// Takes the batch from `volume` if it can, and otherwise from grids_.
  void add_to_sum(cudaStream_t queue, const Batch& batch, const float* volume) {
    const float* grids =
        transforms_volume_directly_ ? volume + batch.first_voxel : as<float>(grids_);
    plans_->forward(batch.count, grids, as<float2>(spectra_));
    launch_map(queue, bin_extent(),
               kernels::MultiplyAndSum{{bins_, batch.count},
                                       as<float2>(spectra_),
                                       kernel_spectrum(batch.first_kernel),
                                       batch.first_kernel > 0,
                                       sum_spectrum()});
  }

  [[nodiscard]] float2* kernel_spectrum(Index kernel) const {
    return as<float2>(kernels_) + kernel * bins_;
  }
  [[nodiscard]] float2* ratio_spectrum() const { return as<float2>(image_spectra_); }
  [[nodiscard]] float2* sum_spectrum() const {
    return ratio_spectrum() + (image_spectra_for(job_, batch_) - 1) * bins_;
  }

  [[nodiscard]] kernels::Extent bin_extent() const {
    constexpr int kRun = kernels::SpectrumBatch::kRun;
    return {divide_rounding_up(bins_, kRun), kRun};
  }
  [[nodiscard]] kernels::Extent grid_extent(int grids) const {
    return {grids * job_.grid.depth * job_.grid.height, static_cast<int>(job_.grid.width)};
  }
  [[nodiscard]] kernels::BoxInGrid place(Shape box) const {
    return {static_cast<int>(job_.grid.depth), static_cast<int>(job_.grid.height),
            static_cast<int>(job_.grid.width), static_cast<int>(box.depth),
            static_cast<int>(box.height),      static_cast<int>(box.width)};
  }

  GpuDevice& device_;
  Workload job_;
  Index bins_;
  bool transforms_volume_directly_;
  Index batch_ = 1;
  // The plans are declared before the memory so that they are destroyed after it. Freeing memory
  // waits for the queued work, which uses both.
  std::unique_ptr<CufftPlans> plans_;
  DeviceMemory kernels_;
  DeviceMemory image_spectra_;
  DeviceMemory spectra_;
  DeviceMemory grids_;
  DeviceMemory work_area_;
};

}  // namespace

std::size_t cufft_convolver_bytes(const Workload& workload) { return batched_bytes(workload, 1); }

std::unique_ptr<FullGridConvolver> make_cufft_convolver(GpuDevice& device,
                                                        const Workload& workload) {
  return std::make_unique<CufftConvolver>(device, workload);
}

bool has_shrunk_batches(const FullGridConvolver& cufft) {
  return static_cast<const CufftConvolver&>(cufft).has_shrunk_batches();
}

}  // namespace rldecon::cuda
