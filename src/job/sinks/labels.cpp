#include "src/job/sinks/labels.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/base/box.hpp"
#include "src/formats/hash.hpp"

namespace rldecon::job {

/// Calls visit(label number, run) for the labelled voxels of `box`, in row-major order.
template <class Visit>
void Labels::for_each_run(const Box& box, const Visit& visit) const {
  // Samples come as doubles, which tell whole numbers apart up to here.
  constexpr double kLargestNumber = 0x1p53 - 1;
  const Shape& whole = stack_.dimensions().volume;
  const Index top = std::max<Index>(box.corner.y, 0);
  const Index left = std::max<Index>(box.corner.x, 0);
  const Index height = std::min(box.corner.y + box.shape.height, whole.height) - top;
  const Index width = std::min(box.corner.x + box.shape.width, whole.width) - left;
  if (height < 1 || width < 1) return;
  const auto down = static_cast<int>(top - box.corner.y);
  const auto right = static_cast<int>(left - box.corner.x);
  std::vector<double> plane(height * width);
  for (int z = 0; z < box.shape.depth; ++z) {
    monitor_.poll();
    if (z == 0 || whole.depth > 1)
      stack_.read_exactly({}, whole.depth > 1 ? box.corner.z + z : 0, {top, left, height, width},
                          plane);
    for (int y = 0; y < height; ++y) {
      const double* row = &plane[y * width];
      for (int x = 0, end = 1; x < width; x = end++) {
        if (row[x] == 0) continue;
        if (row[x] < 0 || row[x] > kLargestNumber || row[x] != std::floor(row[x])) {
          throw InputError(
              fmt::format("--labels {}: it has {} at plane {}, row {}, column {}. Labels are whole "
                          "numbers from 1 to "
                          "2^53 - 1, with 0 for none.",
                          image_.name(), row[x], z, y, x));
        }
        while (end < width && end - x < LabelSums::kLongestRun && row[end] == row[x]) ++end;
        visit(static_cast<Index>(row[x]), kernels::VoxelRun{z, y + down, x + right, end - x});
      }
    }
  }
}

Labels::Labels(const Setup& setup, Monitor& monitor)
    : image_(*setup.inputs.spec.image("labels")),
      stack_(setup.inputs.labels.value()),
      monitor_(monitor),
      corner_(-corner_in_volume(setup.inputs.spec, "labels", setup.inputs.usual.dimensions.volume,
                                setup.outline)) {
  if (stack_.dimensions().channels > 1) {
    throw InputError("--labels " + image_.name() + ": it has several channels, but one serves all");
  }
  std::map<Index, Index> counts;
  Shape shape = image_.shape();
  if (shape.depth == 1) shape.depth = setup.outline.volume.depth;
  for_each_run({{}, shape}, [&](Index number, kernels::VoxelRun run) {
    const Point at = Point{run.z, run.y, run.x} - corner_;
    const auto [depth, height, width] = setup.outline.volume;
    if (std::min({at.z, at.y, at.x}) < 0 || at.z >= depth || at.y >= height ||
        at.x + run.length > width) {
      throw InputError(
          fmt::format("--labels {}: label {} reaches outside the output's box at plane {}, row {}, "
                      "column {}. Widen --support or --crop, or remove that label.",
                      image_.name(), number, run.z, run.y, run.x));
    }
    counts[number] += run.length;
    ++run_count_;
    hash_ =
        io::hash128(fmt::format("{} {} {} {} {} {}", hash_, number, at.z, at.y, at.x, run.length));
  });
  if (counts.empty()) throw InputError("--labels " + image_.name() + ": it is 0 everywhere");
  for (const auto& [number, voxels] : counts) {
    numbers_.push_back(number);
    voxel_counts_.push_back(voxels);
  }
}

std::vector<std::vector<kernels::VoxelRun>> Labels::runs_in(const Box& box) const {
  std::vector<std::vector<kernels::VoxelRun>> runs(numbers_.size());
  for_each_run({corner_ + box.corner, box.shape}, [&](Index number, kernels::VoxelRun run) {
    const auto found = std::ranges::lower_bound(numbers_, number);
    if (found == numbers_.end() || *found != number) {
      throw InputError(image_.name() + ": changed while it was being read. Run again.");
    }
    runs[found - numbers_.begin()].push_back(run);
  });
  return runs;
}

}  // namespace rldecon::job
