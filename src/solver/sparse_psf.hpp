#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rldecon/spectrum.hpp"

namespace rldecon {

/// A prepared light-field PSF without its zeros. It is all that a plan on views needs of the PSF.
struct SparsePsf {
  /// Neighbouring samples of one row of the whole kernel.
  struct Run {
    int y;
    int x;
    int length;
  };
  struct Kernel {
    std::vector<Run> runs;
    /// The samples of the runs, in order.
    std::vector<float> values;
    double sum = 0;

    [[nodiscard]] std::size_t bytes() const {
      return runs.size() * sizeof(Run) + values.size() * sizeof(float);
    }
  };

  /// Of one kernel.
  Shape shape;
  Point origin;
  std::vector<Kernel> kernels;
  /// Each kernel's sum after normalising.
  std::vector<double> normalized_sums;
  /// What preparing it warned of.
  std::vector<std::string> warnings;

  [[nodiscard]] std::size_t bytes() const;
};

/// Reads the PSF through, of which only `part` is not zero. It gives up at the first kernel that is
/// dense, and returns null, unless `options` insist on views. Throws InputError.
std::shared_ptr<const SparsePsf> sparse_psf(const PlaneSource& psf, const Box& part,
                                            const Options& options);

/// The same from a spectrum. The transforms have turned its zeros into rounding errors, which are
/// dropped unless they hold light.
std::shared_ptr<const SparsePsf> sparse_psf(const SpectrumSource& spectrum, const Options& options);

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

}  // namespace rldecon
