#pragma once

#include <cfloat>
#include <cstdint>

#include "kernels/pointwise/fit.hpp"
#include "kernels/portable.hpp"

// Operations that measure a frame's FrameSigns. Their extent is the frame, unless they say
// otherwise.
namespace rldecon::kernels {

/// The term of a plain maximum.
struct Brightest {
  const float* frame;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    return frame[row * width + column];
  }
};

/// A pixel this many times brighter than the next was not formed by a lens.
constexpr float kSpikeRatio = 1e4F;

/// The edge of a cluster of bad pixels need not be its brightest part.
constexpr float kLeastSpikeShare = 0.1F;

/// The pixel if it is among the brightest and towers over one of its four neighbours, else 0. It is
/// multiplied by `face_weight` for each face of the frame that it lies on.
struct Spike {
  const float* frame;
  const double* brightest;
  std::int64_t depth;
  std::int64_t height;
  int width;
  float face_weight;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const float* pixel = frame + row * width + column;
    if (*pixel <= kLeastSpikeShare * static_cast<float>(*brightest)) return 0;
    const std::int64_t y = row % height;
    const float faint = *pixel / kSpikeRatio;
    const bool towers =
        pixel[column > 0 ? -1 : 0] < faint || pixel[column + 1 < width ? 1 : 0] < faint ||
        pixel[y > 0 ? -width : 0] < faint || pixel[y + 1 < height ? width : 0] < faint;
    return towers ? *pixel * weight(row / height, depth) * weight(y, height) * weight(column, width)
                  : 0.0F;
  }

  [[nodiscard]] RLDECON_KERNEL_INLINE float weight(std::int64_t at, std::int64_t side) const {
    return side > 1 && (at == 0 || at == side - 1) ? face_weight : 1.0F;
  }
};

/// For a pixel above 0, its logarithm or else 1. Together they give a geometric mean.
struct PositiveTerm {
  const float* frame;
  int width;
  bool logarithm;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const float value = frame[row * width + column];
    const float term = logarithm ? plain_log(at_least(value, FLT_MIN)) : 1.0F;
    return value >= FLT_MIN ? term : 0.0F;
  }
};

/// samples[i] = frame - background at pixels[i]. Extent: 1 x samples.
struct SampleExcess {
  const float* frame;
  ImageOrLevel background;
  const std::int64_t* pixels;
  float* samples;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int i) const {
    samples[i] = frame[pixels[i]] - background.at(pixels[i]);
  }
};

}  // namespace rldecon::kernels
