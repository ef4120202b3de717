#include "src/measure/haze.hpp"

#include <array>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/offset.hpp"

namespace rldecon::measure {
namespace {

using Terms = std::array<double, kSurfaceLevels>;

/// Lagrange's polynomials for the first, middle and last of `side` pixels.
std::array<double, 3> lagrange_at(double place, Index side) {
  const double t = side > 1 ? 2 * place / real(side - 1) - 1 : 0;
  return {t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2};
}

Terms terms_at(Position place, Shape frame) {
  const std::array rows = lagrange_at(place.y, frame.height);
  const std::array columns = lagrange_at(place.x, frame.width);
  Terms terms{};
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = rows[i / 3] * columns[i % 3];
  return terms;
}

double surface_at(const Terms& logarithms, const Terms& terms) {
  return std::exp(std::inner_product(terms.begin(), terms.end(), logarithms.begin(), 0.0));
}

/// The bins between the views in one part of the frame.
struct Cell {
  std::vector<float> means;
  std::vector<Terms> terms;
  Terms middle{};
  double level = 0;
};

/// Least squares for the logarithms, by Gauss-Seidel. A cell above the last surface counts for
/// little, since the specimen may light it.
Terms fit_surface(const std::vector<Cell>& cells, Terms logarithms) {
  constexpr int kSweeps = 200;
  // This holds a level that no cell is near to the mean of the others.
  constexpr double kStiffness = 0.01;
  std::array<Terms, kSurfaceLevels> normal{};
  Terms right{};
  for (const Cell& cell : cells) {
    const double excess = std::max(std::log(cell.level / surface_at(logarithms, cell.middle)), 0.0);
    const double weight = 1 / (1 + std::pow(excess / 0.1, 2));
    for (std::size_t i = 0; i < right.size(); ++i) {
      right[i] += weight * cell.middle[i] * std::log(cell.level);
      for (std::size_t j = 0; j < right.size(); ++j)
        normal[i][j] += weight * cell.middle[i] * cell.middle[j];
    }
  }
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t i = 0; i < right.size(); ++i) {
      const double rest = right[i] - std::inner_product(normal[i].begin(), normal[i].end(),
                                                        logarithms.begin(), 0.0);
      logarithms[i] +=
          (rest + kStiffness * (mean_of(logarithms) - logarithms[i])) / (normal[i][i] + kStiffness);
    }
  }
  return logarithms;
}

}  // namespace

Stack smooth_surface(std::span<const float> levels, Shape frame) {
  Terms logarithms{};
  std::ranges::transform(levels, logarithms.begin(), [](double level) { return std::log(level); });
  return stack_of({{}, {1, frame.height, frame.width}}, [&](Point at) {
    return surface_at(logarithms, terms_at({real(at.y), real(at.x)}, frame));
  });
}

std::vector<float> find_haze(StackView frame, double deviation, const Lenslets& lenslets,
                             Position centre) {
  constexpr double kBinsAPitch = 20;
  const Shape& shape = frame.shape;
  const Index bin = std::clamp<Index>(std::llround(lenslets.pitch / kBinsAPitch), 1,
                                      std::min(shape.height, shape.width));
  const Stack sums = binned(frame, bin);
  // Each is about as wide as a view, so that it holds the darkest part of a gap.
  const auto cells_along = [&](Index side) {
    return std::clamp<Index>(std::llround(real(side) / lenslets.pitch) + 1, 4, 12);
  };
  const Shape grid{1, cells_along(shape.height), cells_along(shape.width)};
  std::vector<Cell> cells(grid.size());
  for_each_point({{}, sums.shape()}, [&](Point at) {
    const Position place = unbinned({real(at.y), real(at.x)}, bin);
    const auto covers = [&](const Lenslet& view) {
      return (place - centre - view.spot).length() < 0.52 * lenslets.pitch;
    };
    const float mean = sums.view()(0, at.y, at.x) / static_cast<float>(bin * bin);
    if (!std::isfinite(mean) || std::ranges::any_of(lenslets.views, covers)) return;
    Cell& cell = cells[at.y * grid.height / sums.shape().height * grid.width +
                       at.x * grid.width / sums.shape().width];
    cell.means.push_back(mean);
    cell.terms.push_back(terms_at(place, shape));
  });
  constexpr std::size_t kLeastBins = 4;
  std::erase_if(cells, [](const Cell& cell) { return cell.means.size() < kLeastBins; });
  if (cells.size() < kSurfaceLevels) return {0};

  // The first round knows nothing of the slope within a cell, and takes it for even.
  constexpr int kRounds = 6;
  Terms logarithms{};
  std::vector<float> levels;
  for (int round = 0; round < kRounds; ++round) {
    levels.clear();
    for (Cell& cell : cells) {
      for (std::size_t i = 0; i < kSurfaceLevels; ++i) {
        cell.middle[i] = 0;
        for (const Terms& terms : cell.terms)
          cell.middle[i] += terms[i] / real(std::ssize(cell.terms));
      }
      const double middle = surface_at(logarithms, cell.middle);
      std::vector<float> evened;
      for (std::size_t i = 0; i < cell.means.size(); ++i)
        evened.push_back(
            static_cast<float>(cell.means[i] * middle / surface_at(logarithms, cell.terms[i])));
      cell.level = darkest_of(evened, deviation / real(bin)).level;
      levels.push_back(static_cast<float>(cell.level));
    }
    const float low = quantile(levels, 0.1);
    const float median = quantile(levels, 0.5);
    const float high = quantile(levels, 0.9);
    // Haze reaches all over. What lights only the gaps within the array is the specimen.
    constexpr float kLeastShare = 0.03F;
    constexpr float kEvenShare = 0.85F;
    if (low <= std::max<double>(kLeastShare * high, deviation / real(bin)))
      return {std::max(low, 0.0F)};
    if (low > kEvenShare * high) return {median};
    for (Cell& cell : cells) cell.level = std::max<double>(cell.level, low / 2);
    if (round == 0) logarithms.fill(std::log(high));
    logarithms = fit_surface(cells, logarithms);
  }
  // The narrow gaps of a hexagonal array are lit by the specimen, which makes a peak in the middle
  // that is steeper than any haze.
  constexpr double kMostPeak = 8;
  const double sides = (logarithms[1] + logarithms[3] + logarithms[5] + logarithms[7]) / 4;
  if (logarithms[4] - sides > std::log(kMostPeak)) return {quantile(levels, 0.1)};
  levels.clear();
  for (const double logarithm : logarithms)
    levels.push_back(static_cast<float>(std::exp(logarithm)));
  return levels;
}

}  // namespace rldecon::measure
