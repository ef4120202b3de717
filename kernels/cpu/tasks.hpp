#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/fft/butterfly.hpp"
#include "kernels/pointwise/operations.hpp"
#include "kernels/update_rule.hpp"

// What the CPU engine asks of its vector kernels, in terms that need no instruction set.
//
// With L lanes, an *element* is L real parts and then L imaginary parts, and a *line* is an array
// of elements: L transforms side by side. A real image is transformed in two sweeps.
//   Rows:    a *band* is 2L rows, L as the real parts of a line and L as the imaginary parts.
//   Columns: a *strip* is L neighbouring bins of the rows' spectra, with an element for each row.
// A band and a strip meet in a *tile* of 2L elements, which is all that is ever transposed.
namespace rldecon::kernels::cpu {

/// One radix step of a line's transform, on each block of `length` elements.
struct Pass {
  int radix = 1;
  int length = 1;
  /// How many neighbouring butterflies share their twiddles: 1, but for the slow axis of two.
  int run = 1;
  /// radix - 1 for each run of a block.
  const Complex<float>* twiddles = nullptr;
};

/// A line goes down its passes by decimation in frequency, which scrambles it, and comes back up
/// them by decimation in time. At the bottom is the *turn*, a last step without twiddles whose
/// butterflies are fused with the pointwise work.
struct LineSteps {
  const Pass* passes = nullptr;
  int pass_count = 0;
  int turn_radix = 1;
  int length = 1;
};

/// The radices that a Pass may have.
inline constexpr int kPassRadices[] = {2, 3, 4, 5, 6, 7, 8, 9};
/// Those of the turn, best first. 8 spills the pointwise work, and measured no faster
/// even where it saves a pass.
inline constexpr int kTurnRadices[] = {4, 6, 2, 1};

/// Memory to fetch into the cache while a task computes, because it is needed soon.
struct UpcomingData {
  /// The next task's share of the strips. Never null.
  struct Strips {
    const float* start = nullptr;
    std::size_t bytes = 0;
  } strips;
  /// Up to two more arrays of one length; the first is set first.
  const float* arrays[2] = {};
  std::size_t array_bytes = 0;
};

/// Which rows of the grid a strip stores: the first `height` of the first `depth` slices, each
/// slice padded to `slice_stride` elements, a whole number of tiles.
struct StoredRows {
  int depth = 1;
  int height = 1;
  int slice_stride = 1;
};

/// Takes one strip down to frequency space, works on it, and takes it back up.
struct ColumnTask {
  LineSteps steps;
  int grid_height = 1;
  /// A whole line to work in. It may be the source or target itself, if their depth is 1.
  float* line = nullptr;

  /// Null to skip the way down.
  const float* source = nullptr;
  StoredRows source_rows;
  /// Null to skip the way up, and leave the spectrum in `line`.
  float* target = nullptr;
  StoredRows target_rows;

  // The work on the spectrum Z. With a sum, a ratio or both, two planes are exchanged:
  // sum += Z * forward_kernel, then Z = ratio * conj(back_kernel). With neither, Z is multiplied by
  // forward_kernel or conj(back_kernel), if one is set.
  const float* forward_kernel = nullptr;
  float* sum = nullptr;
  const float* back_kernel = nullptr;
  const float* ratio = nullptr;

  UpcomingData upcoming;
};

/// One band of the stored strips.
struct BandTiles {
  LineSteps steps;
  /// A whole line to work in.
  float* line = nullptr;
  /// The band's tile in the first strip, and the floats from one strip to the next.
  float* tiles = nullptr;
  std::size_t strip_stride = 0;
};

/// Between a band of a row-major image and its tiles.
struct ImageTask {
  BandTiles band;
  /// Where each column of the grid lies in a scrambled line.
  const int* position_of_column = nullptr;
  int rows = 0;
  int width = 0;
};

/// Between a band of the volume and its tiles.
struct VolumeTask {
  enum class Work { project, back_project, update, update_and_project };

  BandTiles band;
  Work work = Work::project;
  /// Its pointers are to this band. The first two kinds of work use only `estimate`.
  UpdateRule rule;
  /// For each position of a scrambled line, its element in the band or -1. Null if they are equal.
  const int* slot_of_position = nullptr;
  int width = 0;
};

/// For each frequency, the product of the views' kernels with every frame's spectra, in place.
struct ProductTask {
  int planes = 0;
  int views = 0;
  /// From views to planes by the conjugate kernels, and not from planes to views.
  bool adjoint = false;
  /// The elements that it covers, which lie in one strip.
  std::ptrdiff_t first = 0;
  int count = 0;
  /// [count][planes][views] elements.
  const float* kernels = nullptr;
  /// Spectrum i of frame f begins at lines[i * frames + f], `slot` elements after the one before.
  float* const* lines = nullptr;
  int frames = 0;
  std::ptrdiff_t slot = 0;
  /// Whether the outputs are too large for the cache to hold until they are next read.
  bool bypasses_cache = false;
  /// Room for kMostFramesAtOnce elements for each plane or view, whichever are fewer.
  float* work = nullptr;

  static constexpr int kMostFramesAtOnce = 4;
};

/// `count` of an extent's rows or spans, from `first`.
struct Rows {
  Extent extent;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The kernels for one instruction set. Row transforms double their result going forward.
struct KernelSet {
  const char* name;
  int lanes;
  void (*sweep_column)(const ColumnTask& task);
  void (*sweep_volume_band)(const VolumeTask& task);
  void (*read_image_band)(const ImageTask& task, const float* rows);
  void (*write_image_band)(const ImageTask& task, float* rows);
  void (*multiply_views)(const ProductTask& task);
  void (*map)(const Map& operation, Rows rows);
  double (*sum)(const Sum& operation, Rows rows);
  void (*sum_pair)(const SumPair& operation, Rows rows, double* totals);
  double (*maximum)(const Maximum& operation, Rows rows);
};

extern const KernelSet kPortableKernels;
#ifdef __x86_64__
extern const KernelSet kAvx2Kernels;
extern const KernelSet kAvx512Kernels;
#endif

}  // namespace rldecon::kernels::cpu
