#include "src/output/summary.hpp"

#include <algorithm>
#include <cmath>

namespace rldecon::job {
namespace {

using kernels::Moments;

/// The mean, the deviation and the maximum.
constexpr Index kStatistics = 3;

/// The moments of two sets of frames together (Chan, Golub and LeVeque).
Moments combined(const Moments& one, double one_count, const Moments& other, double other_count) {
  const double distance = other.mean - one.mean;
  const double share = other_count / (one_count + other_count);
  return {one.mean + distance * share,
          one.squares + other.squares + distance * distance * one_count * share,
          std::max(one.maximum, other.maximum)};
}

}  // namespace

SummaryState::SummaryState(std::filesystem::path output, StateHeader header)
    : State(std::move(output), std::move(header)), stored_(channels_) {
  for (Channel& channel : stored_) channel.included.assign(rows_, 0);
}

std::vector<std::filesystem::path> SummaryState::files() const {
  std::vector<std::filesystem::path> paths(channels_, state_path(output_));
  for (Index channel = 1; channel < channels_; ++channel) paths[channel] += std::to_string(channel);
  return paths;
}

void SummaryState::load() {
  loaded_ = true;
  for (Index channel = 0; channel < channels_; ++channel) {
    if (std::filesystem::exists(files()[channel])) load_channel(channel);
  }
}

void SummaryState::load_channel(Index channel) {
  Channel& own = stored_[channel];
  const io::File& file = own.file.emplace(io::File::open(files()[channel]));
  own.start = check_header(file) + rows_;
  own.included = file.read_text(own.start - rows_, rows_);
  file.require(own.start, shape_.size() * sizeof(Moments));
}

bool SummaryState::has(Index row, Index channel) const {
  const std::scoped_lock lock(turn_);
  return stored_[channel].included[row] != 0;
}

bool SummaryState::has(Index row) const {
  const std::scoped_lock lock(turn_);
  return std::ranges::all_of(stored_, [row](const Channel& own) { return own.included[row] != 0; });
}

double SummaryState::frames_in(Index channel) const {
  return static_cast<double>(rows_ - std::ranges::count(stored_[channel].included, 0));
}

void SummaryState::read_moments(Index channel, Index voxel, std::span<Moments> moments) const {
  const Channel& own = stored_[channel];
  own.file->read(own.start + voxel * sizeof(Moments), std::as_writable_bytes(moments));
}

void SummaryState::add(Index channel, const std::vector<Index>& rows, const Box& box,
                       const ReadPlane& read) {
  const std::scoped_lock lock(turn_);
  std::string head = header_.bytes();
  const std::uint64_t start = head.size() + rows_;
  if (!update_ || update_->channel != channel || update_->rows != rows) {
    update_.reset();
    update_ = {channel, rows, 0, std::make_unique<io::AtomicFile>(files()[channel], true)};
  }
  const io::File& next = update_->file->file();
  const double before = frames_in(channel);
  // Rows that span the volume lie end to end in the file.
  const Index run = box.shape.width == shape_.width ? box.shape.plane_size() : box.shape.width;
  std::vector<Moments> plane(box.shape.plane_size());
  std::vector<Moments> earlier(before > 0 ? run : 0);
  for (Index z = 0; z < box.shape.depth; ++z) {
    read(z, plane);
    for (Index done = 0; done < std::ssize(plane); done += run) {
      const Index y = box.corner.y + done / box.shape.width;
      const Index voxel = ((box.corner.z + z) * shape_.height + y) * shape_.width + box.corner.x;
      const std::span<Moments> added = std::span(plane).subspan(done, run);
      if (before > 0) read_moments(channel, voxel, earlier);
      for (std::size_t i = 0; i < earlier.size(); ++i) {
        added[i] = combined(earlier[i], before, added[i], static_cast<double>(rows.size()));
      }
      next.write(start + voxel * sizeof(Moments), std::as_bytes(added));
    }
  }
  update_->voxels += box.shape.size();
  if (update_->voxels < shape_.size()) return;
  head += stored_[channel].included;
  for (const Index row : rows) head[start - rows_ + row] = 1;
  next.write(0, head);
  update_->file->commit();
  is_empty_ = false;
  update_.reset();
  load_channel(channel);
}

void SummaryState::append(const State& shard, Index first_row) {
  const auto& other = dynamic_cast<const SummaryState&>(shard);
  for (Index channel = 0; channel < channels_; ++channel) {
    std::vector<Index> rows;
    for (Index row = 0; row < other.rows_; ++row) {
      if (other.has(row, channel)) rows.push_back(first_row + row);
    }
    if (rows.empty()) continue;
    add(channel, rows, {{}, shape_}, [&](Index z, std::span<Moments> plane) {
      other.read_moments(channel, z * shape_.plane_size(), plane);
    });
  }
}

void SummaryState::write_output(const io::WriteOptions& options) const {
  io::VolumeWriter writer(output_, {1, kStatistics * channels_, shape_}, options);
  std::vector<Moments> moments(shape_.plane_size());
  Stack plane({1, shape_.height, shape_.width});
  for (Index channel = 0; channel < channels_; ++channel) {
    const double frames = frames_in(channel);
    for (Index z = 0; z < shape_.depth; ++z) {
      read_moments(channel, z * shape_.plane_size(), moments);
      const auto write = [&](Index statistic, const auto& value_of) {
        std::ranges::transform(moments, plane.mutable_view().data, [&](const Moments& voxel) {
          return static_cast<float>(value_of(voxel));
        });
        writer.write_box({0, kStatistics * channel + statistic}, {z, 0, 0}, plane);
      };
      write(0, [](const Moments& voxel) { return voxel.mean; });
      write(1, [frames](const Moments& voxel) { return std::sqrt(voxel.squares / frames); });
      write(2, [](const Moments& voxel) { return voxel.maximum; });
    }
  }
  writer.publish();
}

}  // namespace rldecon::job
