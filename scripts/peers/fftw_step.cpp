// The step as a careful user of FFTW would write it: measured plans, one cached spectrum,
// planes summed in frequency space, a plane per thread, huge pages. steps.py builds and loads it.
// FFTW is under the GPL, and no part of the product links this.
#include <fftw3.h>
#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <complex>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <vector>

namespace {

using Bin = std::complex<float>;

template <class T>
using Buffer = std::unique_ptr<T[], decltype(&std::free)>;

template <class T>
Buffer<T> huge_buffer(std::size_t count) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  void* memory = nullptr;
  if (posix_memalign(&memory, kHugePage, count * sizeof(T)) != 0) throw std::bad_alloc();
  madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
  return {static_cast<T*>(memory), std::free};
}

fftwf_complex* for_fftw(const Buffer<Bin>& bins) {
  return reinterpret_cast<fftwf_complex*>(bins.get());
}

class Baseline {
 public:
  Baseline(int planes, int height, int width)
      : planes_(planes),
        height_(height),
        width_(width),
        pixels_(height_ * width_),
        bins_(height_ * (width_ / 2 + 1)),
        spectra_(huge_buffer<Bin>(planes_ * bins_)),
        ratio_(huge_buffer<Bin>(bins_)) {
    for (int thread = 0; thread < omp_get_max_threads(); ++thread) {
      threads_.push_back(
          {huge_buffer<float>(pixels_), huge_buffer<Bin>(bins_), huge_buffer<Bin>(bins_)});
    }
    const Workspace& own = threads_[0];
    forward_ =
        fftwf_plan_dft_r2c_2d(height, width, own.image.get(), for_fftw(own.bins), FFTW_MEASURE);
    inverse_ =
        fftwf_plan_dft_c2r_2d(height, width, for_fftw(own.bins), own.image.get(), FFTW_MEASURE);
  }

  /// The spectrum takes the normalisation of the inverse transform that follows each use of it.
  void set_psf(std::size_t plane, float* psf) {
    const Workspace& own = threads_[0];
    transform(psf, own, own.bins);
    const float scale = 1 / static_cast<float>(pixels_);
    for (std::size_t i = 0; i < bins_; ++i) spectra_[plane * bins_ + i] = own.bins[i] * scale;
  }

  void step(const float* frame, float background, float* volume) {
    project(volume);
    transform_ratio(frame, background);
#pragma omp parallel for schedule(dynamic)
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      const Workspace& own = threads_[omp_get_thread_num()];
      const Bin* spectrum = &spectra_[plane * bins_];
      for (std::size_t i = 0; i < bins_; ++i) own.bins[i] = ratio_[i] * std::conj(spectrum[i]);
      fftwf_execute_dft_c2r(inverse_, for_fftw(own.bins), own.image.get());
      for (std::size_t i = 0; i < pixels_; ++i) volume[plane * pixels_ + i] *= own.image[i];
    }
  }

 private:
  struct Workspace {
    Buffer<float> image;
    Buffer<Bin> bins;
    Buffer<Bin> sum;
  };

  /// A plan runs only on data that is aligned as its own was.
  void transform(float* image, const Workspace& own, const Buffer<Bin>& target) const {
    if (fftwf_alignment_of(image) != 0) {
      std::copy_n(image, pixels_, own.image.get());
      image = own.image.get();
    }
    fftwf_execute_dft_r2c(forward_, image, for_fftw(target));
  }

  /// Leaves the model in the first workspace's image.
  void project(float* volume) {
#pragma omp parallel
    {
      const Workspace& own = threads_[omp_get_thread_num()];
      std::fill_n(own.sum.get(), bins_, Bin{});
#pragma omp for schedule(dynamic)
      for (std::size_t plane = 0; plane < planes_; ++plane) {
        transform(volume + plane * pixels_, own, own.bins);
        const Bin* spectrum = &spectra_[plane * bins_];
        for (std::size_t i = 0; i < bins_; ++i) own.sum[i] += own.bins[i] * spectrum[i];
      }
      for (int other = 1; other < omp_get_num_threads(); ++other) {
#pragma omp for
        for (std::size_t i = 0; i < bins_; ++i) threads_[0].sum[i] += threads_[other].sum[i];
      }
    }
    fftwf_execute_dft_c2r(inverse_, for_fftw(threads_[0].sum), threads_[0].image.get());
  }

  void transform_ratio(const float* frame, float background) {
    const Workspace& own = threads_[0];
    float* ratio = own.image.get();
    for (std::size_t i = 0; i < pixels_; ++i) ratio[i] = frame[i] / (ratio[i] + background);
    transform(ratio, own, ratio_);
  }

  std::size_t planes_;
  std::size_t height_;
  std::size_t width_;
  std::size_t pixels_;
  std::size_t bins_;
  Buffer<Bin> spectra_;
  Buffer<Bin> ratio_;
  std::vector<Workspace> threads_;
  fftwf_plan forward_;
  fftwf_plan inverse_;
};

std::optional<Baseline> baseline;

}  // namespace

extern "C" {
const char* baseline_version() { return fftwf_version; }
void baseline_create(int planes, int height, int width) { baseline.emplace(planes, height, width); }
void baseline_set_psf(int plane, float* psf) { baseline->set_psf(plane, psf); }
void baseline_step(const float* frame, float background, float* volume) {
  baseline->step(frame, background, volume);
}
}
