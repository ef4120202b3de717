#include "src/job/planner/psf.hpp"

#include "src/solver/camera.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/plan_internals.hpp"

namespace rldecon::job {

std::shared_ptr<const SparsePsf> sparse_kernels(const Psf& psf, const Box& part, Shape frame,
                                                const Options& options) {
  const bool has_hot_pixels = !psf.spectrum && has_cameras_pixels(psf.shape, frame, options);
  const std::tuple key{options.psf,
                       has_hot_pixels ? options.camera.hot_pixels : std::vector<Point>(), part,
                       options.views};
  std::optional<Psf::Sparse>& known = *psf.sparse;
  if (!known || known->key != key) {
    known = {key, psf.spectrum
                      ? sparse_psf(*psf.spectrum, options)
                      : sparse_psf(without_hot_pixels(psf.planes, frame, options), part, options)};
  }
  return known->kernels;
}

KernelSurvey survey_kernels(const Psf& psf, const Box& part, Shape frame, const Options& options) {
  return {psf.shape, part,
          may_use_views(options) ? sparse_kernels(psf, part, frame, options) : nullptr};
}

Plan plan_with(const Psf& psf, const Box& part, Shape frame, Options options,
               const SpectrumCache& cache) {
  check_options(psf.shape, frame, options);
  KernelSurvey kernels = survey_kernels(psf, part, frame, options);
  if (std::optional<Plan> plan = PlanInternals::on_views(kernels, frame, options))
    return std::move(*plan);
  // The full grid needs the room. Where it was the cost model's choice, that need not be made
  // again.
  if (kernels.sparse) {
    (*psf.sparse)->kernels = kernels.sparse = nullptr;
  } else if (*psf.sparse && (*psf.sparse)->kernels) {
    psf.sparse->reset();
  }
  options.views = Views::off;
  if (psf.spectrum) return {*psf.spectrum, frame, options};
  if (!cache) return {psf.planes, frame, options};
  return {cache(psf.planes, frame, options), frame, options};
}

}  // namespace rldecon::job
