#pragma once

#include <cstdint>
#include <variant>

#include "kernels/pointwise/fit.hpp"
#include "kernels/pointwise/frame.hpp"
#include "kernels/pointwise/reductions.hpp"
#include "kernels/pointwise/signs.hpp"
#include "kernels/pointwise/step_cut.hpp"
#include "kernels/pointwise/total_variation.hpp"
#include "kernels/pointwise/volume.hpp"

// Everything that the solver does besides convolving, written once for every device. A device
// calls an operation once for each (row, column) of an extent, in any order. No operation reads
// what another call of it writes, and all their pointers are device memory.
namespace rldecon::kernels {

/// The columns of one row from `first` up to `end`.
struct RowSpan {
  int row;
  int first;
  int end;
};

struct Extent {
  std::int64_t rows = 1;
  int columns = 1;
  /// If set, the operation is called only for these, and `rows` is their number.
  const RowSpan* spans = nullptr;
};

/// The most frames that one launch on a GPU serves, each with its own operation. It is the largest
/// batch that a plan chooses, and so many operations fit a kernel's arguments.
constexpr int kFramesPerLaunch = 16;

/// void operator()(std::int64_t row, int column) const
using Map =
    std::variant<Fill, CopyImage, GuardedRatio, PlainRatio, RecordFit, MarkSeen, KeepSeen,
                 DropUnlit, FillActive, SensitivityToWeight, Rewarm, ImportVolume, ExportVolume,
                 TotalVariationWeight, ResetFit, MaximumAlongZ, CountFrame, AddToMoments, SumRuns,
                 SumSegments, SampleExcess, ChooseCut, CutVolume, Subtract, Unmask>;

/// float operator()(std::int64_t row, int column) const, whose results are added up.
using Sum = std::variant<Divergence, UniformLight, Total, MaskedTotal, PositiveTerm>;

/// The same with a TermPair, for two sums in one pass.
using SumPair = std::variant<StepSlopes>;

/// The same, whose largest result is wanted. Results below 0 count as 0.
using Maximum = std::variant<AddBackground, GatherModel, Brightest, Spike, CutModel, LimitWeight>;

}  // namespace rldecon::kernels
