#pragma once

#include <functional>
#include <string>

#include "rldecon/options.hpp"

namespace rldecon {

/// Warns of a PSF that does not suit its options. It seldom needs to look past the first kernel.
class PsfInspector {
 public:
  /// Kernels will be the part of the PSF's that begins at `corner`.
  PsfInspector(Shape psf, Point corner, const PsfOptions& options,
               std::function<void(const std::string&)> warn);

  /// Takes a cleaned kernel whose largest sample, `peak`, is above 0.
  void inspect(StackView kernel, float peak, bool is_middle);
  /// Warns of what takes all kernels to tell.
  void conclude() const;

 private:
  void check_peak(StackView kernel, float peak) const;
  [[nodiscard]] Point side_of_spots(StackView kernel, float peak) const;

  Shape shape_;
  Point corner_;
  Point centre_;
  PsfOptions options_;
  std::function<void(const std::string&)> warn_;
  bool inspected_ = false;
  /// For a light field, the axes along which every kernel so far is off centre, as -1 or 1.
  Point off_centre_;
};

}  // namespace rldecon
