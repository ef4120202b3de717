#include "rldecon/spectrum.hpp"

#include "src/convolve/cpu/any_size_transform.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/psf_kernels.hpp"

namespace rldecon {

SpectrumSource transform_psf(const PlaneSource& psf, const Options& options,
                             std::optional<Shape> frame) {
  // A spectrum does not say where its kernels are zero, so its grid must hold them whole.
  const Box whole = whole_kernel(psf.shape, options.psf);
  check_options(psf.shape, frame.value_or(whole.shape),
                frame ? options : Options{.psf = options.psf});
  const auto kernels = std::make_shared<PsfKernels>(psf, whole, options);

  SpectrumSource spectrum{.options = options.psf,
                          .psf_shape = psf.shape,
                          .origin = kernels->origin(),
                          .name = psf.name};
  spectrum.options.normalize = settled_normalize(options.psf);
  spectrum.grid =
      frame ? Geometry(psf.shape, whole, spectrum.origin, *frame, options).grid() : whole.shape;

  for (Index k = 0; k < kernels->count(); ++k) kernels->read(k);
  spectrum.kernel_sums = kernels->normalized_sums();

  const auto grid = std::make_shared<Stack>(spectrum.grid);
  const auto transform = std::make_shared<cpu::ForwardTransform>(spectrum.grid, options.threads);
  spectrum.read = [kernels, grid, transform, origin = spectrum.origin,
                   wanted = spectrum.kernel_sums](Index k, std::span<std::complex<float>> bins) {
    const PsfKernels::Kernel kernel = kernels->read(k);
    place_kernel(kernel.samples, origin, {}, grid->mutable_view(), kernels->team());
    transform->apply(*grid, kernel.sum != 0 ? static_cast<float>(wanted[k] / kernel.sum) : 1, bins);
  };
  return spectrum;
}

}  // namespace rldecon
