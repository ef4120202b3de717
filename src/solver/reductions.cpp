#include "src/solver/reductions.hpp"

#include <algorithm>

namespace rldecon {

DeviceVolume DeviceVolume::zeros(Shape shape) {
  return {{.window = {.height = static_cast<int>(shape.height),
                      .width = static_cast<int>(shape.width)}}};
}

MaximumProjection::MaximumProjection(ComputeDevice& device, Shape shape)
    : device_(device),
      image_shape_{1, shape.height, shape.width},
      image_(device, shape.plane_size()),
      host_(device, shape.plane_size()) {}

std::shared_ptr<const float> MaximumProjection::queue(const DeviceVolume& volume, Index first,
                                                      Index count) {
  // Slices lie a power of two apart, so more than a few would evict each other from a CPU's cache.
  const Index step = device_.runs_on_host() ? 4 : count;
  for (Index done = 0; done < count; done += step) {
    device_.map(kernels::MaximumAlongZ{volume.view, first + done, std::min(step, count - done),
                                       done > 0, image_.data()},
                extent_of(image_shape_));
  }
  const std::shared_ptr<float> image = host_.take();
  device_.queue_download(image.get(), image_.data(), float_bytes(image_shape_.size()));
  return image;
}

RunningMoments::RunningMoments(ComputeDevice& device, Shape shape)
    : device_(device), shape_(shape), count_(device, 1), moments_(device, shape.size()) {}

void RunningMoments::add(const DeviceVolume& volume) {
  device_.map(kernels::CountFrame{volume.total, count_.data()}, {});
  device_.map(kernels::AddToMoments{volume.view, count_.data(), moments_.data()},
              extent_of(shape_));
}

void RunningMoments::read_plane(Index z, std::span<kernels::Moments> plane) {
  device_.download(plane.data(), moments_.data() + z * shape_.plane_size(), plane.size_bytes());
}

void RunningMoments::load(Index frames,
                          const std::function<void(Index, std::span<kernels::Moments>)>& read) {
  std::vector<kernels::Moments> plane(shape_.plane_size());
  for (Index z = 0; z < shape_.depth; ++z) {
    read(z, plane);
    device_.upload(moments_.data() + z * shape_.plane_size(), plane.data(),
                   std::span(plane).size_bytes());
  }
  const kernels::FrameCount count{static_cast<double>(frames)};
  device_.upload(count_.data(), &count, sizeof count);
}

/// The first frame to come overwrites the moments.
void RunningMoments::clear() {
  const kernels::FrameCount none{};
  device_.upload(count_.data(), &none, sizeof none);
}

LabelSums::LabelSums(ComputeDevice& device, const std::vector<std::vector<kernels::VoxelRun>>& runs)
    : device_(device), host_(device, std::ssize(runs)) {
  std::vector<kernels::VoxelRun> all;
  // How many sums each label still has.
  std::vector<Index> counts;
  for (const std::vector<kernels::VoxelRun>& own : runs) {
    all.insert(all.end(), own.begin(), own.end());
    counts.push_back(std::ssize(own));
  }
  run_count_ = std::ssize(all);
  runs_ = {device, all};
  run_sums_ = {device, run_count_};
  do {
    std::vector<Index> starts{0};
    for (Index& count : counts) {
      const Index end = starts.back() + count;
      count = std::max<Index>(1, divide_rounding_up(count, kLongestRun));
      for (Index i = 0; i < count; ++i)
        starts.push_back(std::min(starts.back() + kLongestRun, end));
    }
    const Index segments = std::ssize(starts) - 1;
    levels_.push_back({segments, {device, starts}, {device, segments}});
  } while (levels_.back().segments > std::ssize(runs));
}

std::size_t LabelSums::bytes(Index labels, Index runs) {
  // Five levels reach 2^35 runs a label, and those after the first hardly add to the runs' share.
  constexpr Index kBytesALabel = 5 * (sizeof(Index) + sizeof(double));
  constexpr Index kBytesARun = sizeof(kernels::VoxelRun) + sizeof(double) + 1;
  return static_cast<std::size_t>(labels * kBytesALabel + runs * kBytesARun);
}

std::shared_ptr<const double> LabelSums::queue(const DeviceVolume& volume) {
  const double* values = run_sums_.data();
  device_.map(kernels::SumRuns{volume.view, runs_.data(), run_sums_.data()}, {run_count_, 1});
  for (const Level& level : levels_) {
    device_.map(kernels::SumSegments{values, level.starts.data(), level.sums.data()},
                {level.segments, 1});
    values = level.sums.data();
  }
  const std::shared_ptr<double> sums = host_.take();
  device_.queue_download(sums.get(), values,
                         DeviceArray<double>::bytes_of(levels_.back().segments));
  return sums;
}

}  // namespace rldecon
