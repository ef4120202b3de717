#pragma once

#include "src/formats/dataset.hpp"

namespace rldecon::io {

/// Over every sample of a dataset, in double precision.
struct SampleStatistics {
  /// Of the finite samples; NaN if there is none.
  double min = 0;
  double max = 0;
  double mean = 0;
  Index non_finite = 0;
  /// How many samples equal `max`.
  Index at_max = 0;
  /// Whether `max` looks like the level at which the camera clips.
  bool saturated = false;
};

/// Reads the whole dataset, a band of rows at a time.
SampleStatistics statistics_of(const Dataset& dataset);

}  // namespace rldecon::io
