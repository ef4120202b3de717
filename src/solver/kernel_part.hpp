#pragma once

#include "rldecon/options.hpp"

// A PSF's zero border moves no light, so a plan leaves it out. What remains of a kernel is its
// part.
namespace rldecon {

Box whole_kernel(Shape psf, const PsfOptions& options);

/// Whether a border would enlarge the grid. If not, the PSF is not read to look for one.
bool border_matters(Shape psf, const PsfOptions& options, Shape frame, Boundary boundary);

/// The smallest part that holds every kernel's non-zero samples, and the origin unless that is yet
/// to be found among them. It reads the PSF a plane at a time. The options have been checked.
Box lit_part(const PlaneSource& psf, const PsfOptions& options);

/// What is read at a time to cut `part` from it: nothing if that is the whole kernel, and a plane
/// unless the background is to be measured on the whole kernel.
Shape uncut_shape(Shape psf, const Box& part, const PsfOptions& options);

}  // namespace rldecon
