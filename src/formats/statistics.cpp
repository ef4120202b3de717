#include "src/formats/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace rldecon::io {
namespace {

struct Level {
  double value = -HUGE_VAL;
  Index count = 0;
};

struct Tally {
  double min = HUGE_VAL;
  Level highest;
  Level second;
  long double sum = 0;
  Index finite = 0;

  void add(std::span<const double> samples) {
    double band_sum = 0;
    for (const double sample : samples) {
      if (!std::isfinite(sample)) continue;
      ++finite;
      band_sum += sample;
      min = std::min(min, sample);
      if (sample >= second.value) add_high(sample);
    }
    sum += band_sum;
  }

  void add_high(double sample) {
    if (sample > highest.value) {
      second = std::exchange(highest, {sample, 0});
    } else if (sample < highest.value && sample > second.value) {
      second = {sample, 0};
    }
    ++(sample == highest.value ? highest : second).count;
  }
};

bool looks_saturated(const Tally& tally, const DatasetInfo& info) {
  const Level& top = tally.highest;
  const auto full_scale = [](int bits) { return std::ldexp(1.0, bits) - 1; };
  if (info.type.kind != SampleType::Kind::floating && info.type.bits > 1) {
    const int sign = info.type.kind == SampleType::Kind::signed_integer ? 1 : 0;
    if (top.value == full_scale(info.type.bits - sign)) return true;
    if (info.significant_bits > 1 && top.value == full_scale(info.significant_bits - sign))
      return true;
  }
  // A camera of fewer bits than its file. One sample could have landed there by chance.
  for (int bits = 10; bits <= 16; ++bits) {
    if (top.value == full_scale(bits) && top.count > 1) return true;
  }
  // After an offset or a gain, clipping can be at any level. The brightest level of real light is
  // among the rarest, so it shows as a pile-up. A mask has only two levels.
  constexpr Index kLeastPile = 16;
  return tally.second.value > tally.min && top.count >= kLeastPile * tally.second.count;
}

}  // namespace

SampleStatistics measure(const Dataset& dataset) {
  constexpr Index kBandSamples = 1 << 22;
  const Window whole = dataset.whole_plane();
  const Index planes = dataset.info().plane_count();
  const Index band_height = std::min(whole.height, kBandSamples / whole.width);
  std::vector<double> samples(band_height * whole.width);
  Tally tally;
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index top = 0; top < whole.height; top += band_height) {
      const Window band{top, 0, std::min(band_height, whole.height - top), whole.width};
      const std::span<double> part = std::span(samples).first(band.height * band.width);
      dataset.read(plane, band, part);
      tally.add(part);
    }
  }
  const Index non_finite = planes * whole.height * whole.width - tally.finite;
  if (tally.finite == 0) return {NAN, NAN, NAN, non_finite};
  return {tally.min,  tally.highest.value, static_cast<double>(tally.sum / tally.finite),
          non_finite, tally.highest.count, looks_saturated(tally, dataset.info())};
}

}  // namespace rldecon::io
