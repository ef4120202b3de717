#include "src/job/choosing/psf_sample.hpp"

#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/measure/planes.hpp"

namespace rldecon::measure {

Point visit_kernels(const PlaneSource& psf, const std::optional<SpectrumSource>& spectrum,
                    const Options& options, Index most,
                    const std::function<void(StackView)>& visit) {
  if (spectrum) {
    for (const Index k : spread_over(spectrum->kernel_count(), most)) {
      visit(kernel_of(*spectrum, k, options.threads));
    }
    return spectrum->origin;
  }
  PsfKernels kernels(psf, whole_kernel(psf.shape, options.psf), options);
  for (const Index k : spread_over(kernels.count(), most)) visit(kernels.read(k).samples);
  return kernels.origin();
}

}  // namespace rldecon::measure
