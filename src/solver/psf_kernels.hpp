#pragma once

#include <vector>

#include "rldecon/options.hpp"
#include "src/base/team.hpp"
#include "src/solver/psf_inspector.hpp"

namespace rldecon {

/// Reads a PSF a kernel at a time, checked and cleaned as its options ask. Only the calling
/// thread reads from the PSF.
class PsfKernels {
 public:
  /// Only `part` of each kernel is delivered. The rest must be zero.
  PsfKernels(PlaneSource psf, const Box& part, const Options& options);

  struct Kernel {
    /// Valid until the next read.
    StackView samples;
    double sum;
    /// The largest magnitude.
    float peak;
  };
  /// Throws InputError.
  Kernel read(Index kernel);

  [[nodiscard]] Index count() const;
  [[nodiscard]] const Box& part() const { return part_; }
  [[nodiscard]] const Team& team() const { return team_; }
  /// In the whole kernel. Reads the PSF through if the origin is to be found.
  Point origin();
  /// Each kernel's sum after normalising, once all have been read. Warns of dark or off-centre
  /// kernels, and throws InputError if all are dark.
  [[nodiscard]] std::vector<double> normalized_sums() const;

 private:
  void read_planes(Index first, MutableStackView planes);
  void read_part(Index first);
  Point find_origin();

  PlaneSource psf_;
  Box part_;
  PsfOptions options_;
  Team team_;
  std::function<void(const std::string&)> warn_;
  PsfInspector inspector_;
  Stack kernel_;
  /// What the part is cut from. Empty if it is the whole kernel.
  Stack uncut_;
  std::vector<bool> dark_;
  std::vector<double> sums_;
};

/// What a convolver's kernel is multiplied by. In the centered convention it then sums to 1, and
/// the solver carries its real sum as a gain on the volume. The others have no gains, so their
/// kernels are scaled only if they are to be normalised.
float kernel_scale(double sum, const PsfOptions& options);

/// Copies `kernel` onto `grid` with `origin` at `target`, wrapping around. The other pixels are
/// left as they are.
void place_kernel(StackView kernel, Point origin, Point target, MutableStackView grid,
                  const Team& team);

}  // namespace rldecon
