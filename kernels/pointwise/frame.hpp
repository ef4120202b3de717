#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

// Operations on single images: between the transform's grid and the frame, and on the mask.
namespace rldecon::kernels {

/// In a table of sources: nothing lands here.
constexpr int kNoSource = -1;

/// A value for each pixel of the frame: one image, or one level if there is none.
struct ImageOrLevel {
  const float* image = nullptr;
  float level = 0;

  [[nodiscard]] RLDECON_KERNEL_INLINE float at(std::int64_t pixel) const {
    return image != nullptr ? image[pixel] : level;
  }
};

/// target = value.
struct Fill {
  float* target;
  int width;
  float value;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    target[row * width + column] = value;
  }
};

/// The term of a plain sum.
struct Total {
  const float* values;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    return values[row * width + column];
  }
};

/// The same over the pixels where `mask` is not 0. The others may be NaN or infinite.
struct MaskedTotal {
  const float* values;
  ImageOrLevel mask;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const float value = values[pixel];
    return mask.at(pixel) != 0 ? value : 0.0F;
  }
};

/// model += background, where the engine's image is the frame already. Returns the sum.
struct AddBackground {
  ImageOrLevel background;
  float* model;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    if (background.image == nullptr && background.level == 0) return model[pixel];
    return model[pixel] += background.at(pixel);
  }
};

/// model = background + the pixels of a folded convolution that land on each frame pixel:
/// up to 2 columns of up to `row_folds` rows. Extent: the frame.
struct GatherModel {
  const float* grid;
  int grid_width;
  /// [frame rows][row_folds] grid rows.
  const int* row_sources;
  int row_folds;
  /// A grid column for each frame column; the second table is null where nothing folds.
  const int* column_sources;
  const int* folded_column_sources;
  ImageOrLevel background;
  float* model;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const int first = column_sources[column];
    const int second = folded_column_sources != nullptr ? folded_column_sources[column] : kNoSource;
    float value = 0;
    for (int fold = 0; fold < row_folds; ++fold) {
      const std::int64_t source_row = row_sources[row * row_folds + fold];
      if (source_row == kNoSource) continue;
      if (first != kNoSource) value += grid[source_row * grid_width + first];
      if (second != kNoSource) value += grid[source_row * grid_width + second];
    }
    const std::int64_t pixel = row * width + column;
    value += background.at(pixel);
    model[pixel] = value;
    return value;
  }
};

/// target[row, column] = source[row_sources[row], column_sources[column]], or 0 where there is no
/// source. Extent: the target.
struct CopyImage {
  const float* source;
  int source_width;
  const int* row_sources;
  const int* column_sources;
  float* target;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t y = row_sources[row];
    const int x = column_sources[column];
    target[row * width + column] =
        y == kNoSource || x == kNoSource ? 0.0F : source[y * source_width + x];
  }
};

/// seen = usable, but 0 where the frame is saturated.
struct MarkSeen {
  const float* frame;
  ImageOrLevel usable;
  float saturation;
  float* seen;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    seen[pixel] = frame[pixel] >= saturation ? 0.0F : usable.at(pixel);
  }
};

/// target = the pixels that would be in the fit without the mask and with the frame's zeros. A
/// masked pixel counts even if it is saturated, since its value must have no say.
struct Unmask {
  ImageOrLevel seen;
  ImageOrLevel mask;
  ImageOrLevel filled;
  ImageOrLevel lit;
  float* target;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const bool masked = mask.at(pixel) == 0 || filled.at(pixel) == 0;
    target[pixel] = masked ? lit.at(pixel) : seen.at(pixel);
  }
};

/// frame -= amount.
struct Subtract {
  ImageOrLevel amount;
  float* frame;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    frame[pixel] -= amount.at(pixel);
  }
};

/// target = max(source, 0) where seen, else 0, even for a NaN. The target may be the source.
struct KeepSeen {
  ImageOrLevel source;
  ImageOrLevel seen;
  float* target;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const float value = at_least(source.at(pixel), 0.0F);
    target[pixel] = seen.at(pixel) != 0 ? value : 0.0F;
  }
};

/// Pixels that a uniform support lights less than this, against the brightest, say nothing about
/// the volume, and their ratio would be a quotient of rounding errors.
constexpr float kReachFloor = 1e-3F;

/// usable = 0 where `reach` is under the floor.
struct DropUnlit {
  const float* reach;
  const double* brightest;
  float* usable;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    if (reach[pixel] <= kReachFloor * static_cast<float>(*brightest)) usable[pixel] = 0;
  }
};

}  // namespace rldecon::kernels
