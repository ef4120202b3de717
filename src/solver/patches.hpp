#pragma once

#include <vector>

#include "src/solver/sparse_psf.hpp"

namespace rldecon {

/// A PSF's light in groups, which are its lenslets if the cell's size suits it. The kernel is cut
/// into square cells, and those that are lit at any depth and touch each other make a patch. Any
/// grouping gives the same operator, so only speed depends on it.
class Patches {
 public:
  Patches(const SparsePsf& psf, int cell);

  /// The bounding box of each patch in the whole kernel. They may overlap.
  [[nodiscard]] const std::vector<Box>& boxes() const { return boxes_; }
  [[nodiscard]] int owner(const SparsePsf::Run& run) const {
    return owners_[cell_at(run.y, run.x)];
  }

 private:
  /// A border of dark cells lies around the kernel's.
  [[nodiscard]] Index cell_at(Index y, Index x) const {
    return (y / cell_ + 1) * columns_ + x / cell_ + 1;
  }

  int cell_;
  Index columns_;
  std::vector<int> owners_;
  std::vector<Box> boxes_;
};

/// The patches that are far too faint to be a lenslet's.
Index count_specks(const SparsePsf& psf);

}  // namespace rldecon
