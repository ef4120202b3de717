#include "src/solver/kernel_part.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/box.hpp"
#include "src/convolve/grid.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {

Box whole_kernel(Shape psf, const PsfOptions& options) { return {{}, kernel_shape(psf, options)}; }

bool border_matters(Shape psf, const PsfOptions& options, Shape frame, Boundary boundary) {
  return options.convention == Convention::centered &&
         (settled_boundary(kernel_shape(psf, options), frame, boundary) == Boundary::pad ||
          !is_smooth(frame));
}

Shape uncut_shape(Shape psf, const Box& part, const PsfOptions& options) {
  const Shape kernel = kernel_shape(psf, options);
  if (part.shape == kernel) return {0, 0, 0};
  return {options.background.index() != 0 ? kernel.depth : 1, kernel.height, kernel.width};
}

Box lit_part(const PlaneSource& psf, const PsfOptions& options) {
  const Box whole = whole_kernel(psf.shape, options);
  const Index planes = options.planes.empty() ? psf.shape.depth : std::ssize(options.planes);
  Stack plane({1, psf.shape.height, psf.shape.width});
  std::optional<Box> part;
  for (Index i = 0; i < planes && part != whole; ++i) {
    psf.read(options.planes.empty() ? i : options.planes[i], plane.mutable_view().samples());
    if (const std::optional<Box> lit = measure::box_above(plane, 0)) {
      enclose(part, {{i % whole.shape.depth, lit->corner.y, lit->corner.x}, lit->shape});
    }
  }
  if (!part) return whole;
  if (!std::holds_alternative<Automatic>(options.origin)) {
    enclose(part, {stated_origin(psf.shape, options), {1, 1, 1}});
  }
  return *part;
}

}  // namespace rldecon
