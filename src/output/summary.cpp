#include "src/output/summary.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "src/output/earlier_releases.hpp"

namespace rldecon::output {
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

/// A mean of floats often lies just halfway between two, where the order of its terms would decide.
/// Rounding to 40 bits first lets merged shards and several GPUs round as one run does.
float narrowed(double value) {
  constexpr std::uint64_t kHalf = 1 << 11;
  return static_cast<float>(
      std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) + kHalf) & ~(2 * kHalf - 1)));
}

/// "DAPI mean", "DAPI deviation", "DAPI maximum", and so on for each channel.
std::vector<io::Channel> channels_of_statistics(const std::vector<io::Channel>& channels) {
  std::vector<io::Channel> all;
  for (std::size_t number = 0; number < channels.size(); ++number) {
    std::string name = channels[number].name;
    if (name.empty() && channels.size() > 1) name = "channel " + std::to_string(number);
    for (const char* statistic : {"mean", "deviation", "maximum"})
      all.emplace_back(channels[number]).name = name + (name.empty() ? "" : " ") + statistic;
  }
  return all;
}

}  // namespace

SummaryState::SummaryState(std::filesystem::path file, StateHeader header)
    : State(std::move(file), std::move(header)),
      channels_(size_.channels, {.included = std::string(rows_, 0)}) {}

void SummaryState::load() {
  const auto whole = std::make_shared<io::File>(io::File::open(path_));
  const StateHeader stored = StateHeader::read(*whole);
  const bool has_all =
      whole->size() > stored.stored_bytes + channel_bytes() || !is_earlier(stored.record);
  for (Index channel = 0; channel < size_.channels; ++channel) {
    Channel& own = channels_[channel];
    if (has_all) {
      own.file = whole;
      own.start = stored.stored_bytes + channel * channel_bytes() + rows_;
    } else if (const auto file = earlier_channel_file(path_, channel);
               std::filesystem::exists(file)) {
      own.file = std::make_shared<io::File>(io::File::open(file));
      const StateHeader header = StateHeader::read(*own.file);
      if (header.record.fingerprint != stored.record.fingerprint)
        throw InputError(file.string() + ": damaged");
      own.start = header.stored_bytes + rows_;
    } else {
      continue;
    }
    own.file->require(own.start - rows_, channel_bytes());
    own.included = own.file->read_text(own.start - rows_, rows_);
  }
}

bool SummaryState::has(Index row, Index channel) const {
  const std::scoped_lock lock(turn);
  return channels_[channel].included[row] != 0;
}

bool SummaryState::has(Index row) const {
  return std::ranges::all_of(channels_,
                             [row](const Channel& own) { return own.included[row] != 0; });
}

Index SummaryState::frames_in(Index channel) const {
  return rows_ - std::ranges::count(channels_[channel].included, 0);
}

void SummaryState::read_moments(Index channel, Index voxel, std::span<Moments> moments) const {
  const Channel& own = channels_[channel];
  own.file->read(own.start + voxel * sizeof(Moments), std::as_writable_bytes(moments));
}

void SummaryState::stage(Index channel, const std::vector<Index>& rows, const Box& box,
                         const ReadPlane& read, bool is_cumulative) {
  if (!next_) {
    next_ = std::make_unique<io::AtomicFile>(path_, true);
    next_start_ = header_.bytes().size();
  }
  const std::uint64_t start = next_start_ + channel * channel_bytes() + rows_;
  Channel& own = channels_[channel];
  own.staged = own.included;
  for (const Index row : rows) own.staged[row] = 1;
  uncommitted_.insert(rows.begin(), rows.end());
  next_->file().write(start - rows_, own.staged);
  const Index before = is_cumulative && !rows.empty() ? 0 : frames_in(channel);
  // Rows that span the volume lie end to end in the file.
  const Index run =
      box.shape.width == size_.volume.width ? box.shape.plane_size() : box.shape.width;
  std::vector<Moments> plane(box.shape.plane_size());
  std::vector<Moments> earlier(before > 0 ? run : 0);
  for (Index z = 0; z < box.shape.depth; ++z) {
    if (!rows.empty()) read(z, plane);
    for (Index done = 0; done < std::ssize(plane); done += run) {
      const Index y = box.corner.y + done / box.shape.width;
      const Index voxel =
          ((box.corner.z + z) * size_.volume.height + y) * size_.volume.width + box.corner.x;
      const std::span<Moments> added = std::span(plane).subspan(done, run);
      if (before > 0) read_moments(channel, voxel, earlier);
      for (std::size_t i = 0; i < earlier.size(); ++i) {
        added[i] = rows.empty() ? earlier[i]
                                : combined(earlier[i], static_cast<double>(before), added[i],
                                           static_cast<double>(rows.size()));
      }
      next_->file().write(start + voxel * sizeof(Moments), std::as_bytes(added));
    }
  }
}

void SummaryState::commit(Index row, io::FrameHash hash) {
  header_.record.frame_hashes[row] = hash;
  if (uncommitted_.erase(row) > 0 && uncommitted_.empty()) checkpoint();
}

void SummaryState::checkpoint() {
  next_->file().write(0, header_.bytes());
  std::exchange(next_, nullptr)->commit();
  const auto file = std::make_shared<io::File>(io::File::open(path_));
  for (Index channel = 0; Channel & own : channels_)
    own = {file, next_start_ + channel++ * channel_bytes() + rows_, own.staged};
}

void SummaryState::abandon() {
  const std::scoped_lock lock(turn);
  next_.reset();
  uncommitted_.clear();
}

void SummaryState::append(const State& shard, Index first_row) {
  const auto& other = dynamic_cast<const SummaryState&>(shard);
  for (Index channel = 0; channel < size_.channels; ++channel) {
    std::vector<Index> rows;
    for (Index row = 0; row < other.rows_; ++row) {
      if (other.has(row, channel)) rows.push_back(first_row + row);
    }
    const auto read = [&](Index z, std::span<Moments> plane) {
      other.read_moments(channel, z * size_.volume.plane_size(), plane);
    };
    stage(channel, rows, {{}, size_.volume}, read, false);
  }
  std::erase_if(uncommitted_, [&](Index row) { return !other.has(row - first_row); });
}

void SummaryState::write_output(const std::filesystem::path& path, io::WriteOptions options) const {
  options.channels.resize(size_.channels);
  options.channels = channels_of_statistics(options.channels);
  io::VolumeWriter writer(path, {1, kStatistics * size_.channels, size_.volume}, options);
  std::vector<Moments> moments(size_.volume.plane_size());
  Stack plane({1, size_.volume.height, size_.volume.width});
  for (Index channel = 0; channel < size_.channels; ++channel) {
    const auto frames = static_cast<double>(frames_in(channel));
    for (Index z = 0; z < size_.volume.depth; ++z) {
      read_moments(channel, z * size_.volume.plane_size(), moments);
      const auto write = [&](Index statistic, const auto& value_of) {
        std::ranges::transform(moments, plane.mutable_view().data,
                               [&](const Moments& voxel) { return narrowed(value_of(voxel)); });
        writer.write_box({0, kStatistics * channel + statistic}, {z, 0, 0}, plane);
      };
      write(0, [](const Moments& voxel) { return voxel.mean; });
      write(1, [frames](const Moments& voxel) { return std::sqrt(voxel.squares / frames); });
      write(2, [](const Moments& voxel) { return voxel.maximum; });
    }
  }
  writer.publish();
}

}  // namespace rldecon::output
