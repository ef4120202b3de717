#pragma once

#include <vector>

#include "rldecon/spectrum.hpp"
#include "src/convolve/convolver.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/psf_kernels.hpp"
#include "src/solver/sparse_psf.hpp"

// Each gives a convolver all its kernels, and returns their gains: the factor between the user's
// volume and the solver's, which is 0 for a dark kernel.
namespace rldecon {

std::vector<double> load_kernels(Convolver& convolver, const Geometry& geometry, PsfKernels& psf,
                                 Point origin, const PsfOptions& options);

/// The spectrum may be on any grid, though only one on the geometry's own saves any work.
std::vector<double> load_kernels(FullGridConvolver& convolver, const Geometry& geometry,
                                 const SpectrumSource& spectrum, int threads);

/// For a geometry on the views of `patches`.
std::vector<double> load_kernels(Convolver& convolver, const Geometry& geometry,
                                 const SparsePsf& psf, const Patches& patches,
                                 const PsfOptions& options);

/// One kernel as it was before its transform, give or take rounding. Throws InputError.
Stack kernel_of(const SpectrumSource& spectrum, Index k, int threads);

/// Throws InputError if the spectrum's description contradicts itself.
void check_spectrum(const SpectrumSource& spectrum);

}  // namespace rldecon
