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

// Everything that the solver does besides convolving, written once for every engine. An engine
// calls an operation once for each (row, column) of an extent, in any order. No operation reads
// what another call of it writes, and all their pointers are device memory.
namespace rldecon::kernels {

struct Extent {
  std::int64_t rows = 1;
  int columns = 1;
};

/// void operator()(std::int64_t row, int column) const
using Map =
    std::variant<Fill, CopyImage, GuardedRatio, PlainRatio, RecordFit, MarkSeen, KeepSeen,
                 DropUnlit, FillActive, SensitivityToWeight, Rewarm, ImportVolume, ExportVolume,
                 TotalVariationWeight, ResetFit, MaximumAlongZ, CountFrame, AddToMoments, SumRuns,
                 SumSegments, SampleExcess, ChooseCut, CutVolume, Subtract>;

/// float operator()(std::int64_t row, int column) const, whose results are added up.
using Sum = std::variant<Divergence, UniformLight, Total, MaskedTotal, PositiveTerm, StepSlope>;

/// The same, whose largest result is wanted. Results below 0 count as 0.
using Maximum = std::variant<AddBackground, GatherModel, Brightest, Spike, CutModel>;

}  // namespace rldecon::kernels
