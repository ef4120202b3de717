#include "src/solver/patches.hpp"

#include <algorithm>
#include <numeric>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"

namespace rldecon {

Patches::Patches(const SparsePsf& psf, int cell)
    : cell_(cell), columns_(divide_rounding_up(psf.shape.width, cell) + 2) {
  constexpr int kDark = -2;
  constexpr int kLit = -1;
  const auto for_each_run = [&](const auto& visit) {
    for (const SparsePsf::Kernel& kernel : psf.kernels) std::ranges::for_each(kernel.runs, visit);
  };
  owners_.assign((divide_rounding_up(psf.shape.height, cell) + 2) * columns_, kDark);
  for_each_run([&](const SparsePsf::Run& run) {
    std::fill(&owners_[cell_at(run.y, run.x)], &owners_[cell_at(run.y, run.x + run.length - 1)] + 1,
              kLit);
  });

  // Connected components, by flood fill.
  int count = 0;
  std::vector<Index> frontier;
  for (Index seed = 0; seed < std::ssize(owners_); ++seed) {
    if (owners_[seed] != kLit) continue;
    owners_[seed] = count;
    for (frontier = {seed}; !frontier.empty();) {
      const Index at = frontier.back();
      frontier.pop_back();
      for_each_point({{0, -1, -1}, {1, 3, 3}}, [&](Point step) {
        const Index next = at + step.y * columns_ + step.x;
        if (owners_[next] != kLit) return;
        owners_[next] = count;
        frontier.push_back(next);
      });
    }
    ++count;
  }

  std::vector<std::optional<Box>> boxes(count);
  for_each_run([&](const SparsePsf::Run& run) {
    enclose(boxes[owner(run)], {{0, run.y, run.x}, {1, 1, run.length}});
  });
  for (const std::optional<Box>& box : boxes) boxes_.push_back(*box);
}

Index count_specks(const SparsePsf& psf) {
  // Cells this large join a spot's ragged skirt to the spot.
  constexpr int kCell = 4;
  // Of the brightest patch. A lenslet at the pupil's rim passes far more.
  constexpr double kSpeckShare = 1e-3;
  const Patches patches(psf, kCell);
  std::vector<double> light(patches.boxes().size());
  for (const SparsePsf::Kernel& kernel : psf.kernels) {
    const float* values = kernel.values.data();
    for (const SparsePsf::Run& run : kernel.runs) {
      light[patches.owner(run)] += std::accumulate(values, values + run.length, 0.0);
      values += run.length;
    }
  }
  const double limit = light.empty() ? 0 : kSpeckShare * std::ranges::max(light);
  return std::ranges::count_if(light, [limit](double own) { return own < limit; });
}

}  // namespace rldecon
