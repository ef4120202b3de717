#include "src/formats/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "src/measure/saturation.hpp"

namespace rldecon::io {
namespace {

bool looks_saturated(const measure::Saturation& top, const DatasetInfo& info) {
  const int sign = info.type.kind == SampleType::Kind::signed_integer ? 1 : 0;
  return top.is_clipped() || (info.type.kind != SampleType::Kind::floating && info.type.bits > 1 &&
                              (top.is_full_scale(info.type.bits - sign) ||
                               top.is_full_scale(info.significant_bits - sign)));
}

}  // namespace

SampleStatistics statistics_of(const Dataset& dataset) {
  constexpr Index kBandSamples = 1 << 22;
  const Window whole = dataset.whole_plane();
  const Index planes = dataset.info().plane_count();
  const Index band_height = std::min(whole.height, kBandSamples / whole.width);
  std::vector<double> samples(band_height * whole.width);
  measure::Saturation range;
  long double sum = 0;
  Index finite = 0;
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index top = 0; top < whole.height; top += band_height) {
      const Window band{top, 0, std::min(band_height, whole.height - top), whole.width};
      const std::span<double> part = std::span(samples).first(band.height * band.width);
      dataset.read(plane, band, part);
      range.add<double>(part);
      double band_sum = 0;
      for (const double sample : part) band_sum += std::isfinite(sample) ? sample : 0;
      sum += band_sum;
      finite += std::ranges::count_if(part, [](double sample) { return std::isfinite(sample); });
    }
  }
  const Index non_finite = planes * whole.height * whole.width - finite;
  if (finite == 0) return {NAN, NAN, NAN, non_finite};
  return {range.lowest(), range.highest(),    static_cast<double>(sum / finite),
          non_finite,     range.at_highest(), looks_saturated(range, dataset.info())};
}

}  // namespace rldecon::io
