#include "src/output/traces.hpp"

#include <cmath>

#include <fmt/ranges.h>

#include "src/formats/atomic_file.hpp"
#include "src/formats/hash.hpp"

namespace rldecon::output {
namespace {

std::uint64_t checksum_of(std::span<const float> means) {
  return io::hash64(std::as_bytes(means)) | 1U;
}

}  // namespace

std::uint64_t TraceState::offset_of(Index row) const {
  return start_ +
         row * (size_.channels * size_.volume.width * sizeof(float) + sizeof(std::uint64_t));
}

void TraceState::load() {
  file_ = io::File::open(path_);
  start_ = StateHeader::read(file_).stored_bytes;
  file_.require(0, offset_of(rows_));
}

/// The rows move to a new file, whose header has room for every hash.
void TraceState::open(const io::File& claim) {
  const std::string head = header_.bytes();
  const std::uint64_t body = offset_of(rows_) - start_;
  io::AtomicFile next(path_, true);
  next.file().write(0, head);
  next.file().resize(head.size() + body);
  constexpr std::uint64_t kPiece = 1 << 20;
  for (std::uint64_t done = 0; file_.descriptor() >= 0 && done < body; done += kPiece)
    next.file().write(head.size() + done,
                      file_.read_text(start_ + done, std::min(kPiece, body - done)));
  next.commit();
  file_ = claim.under_claim(path_, path_);
  start_ = head.size();
  hashes_start_ = io::find_frame_hashes(head);
}

void TraceState::write(Index row, std::span<const float> means) {
  file_.write(offset_of(row), std::as_bytes(means));
}

void TraceState::commit(Index row, io::FrameHash hash) {
  header_.record.frame_hashes[row] = hash;
  file_.write(hashes_start_ + 16 * row, io::to_hex({&hash, 1}));
  const std::uint64_t checksum = checksum_of(read_unchecked(row));
  file_.write(offset_of(row + 1) - sizeof checksum, std::as_bytes(std::span(&checksum, 1)));
}

std::vector<float> TraceState::read_unchecked(Index row) const {
  std::vector<float> means(size_.channels * size_.volume.width);
  file_.read(offset_of(row), std::as_writable_bytes(std::span(means)));
  return means;
}

std::optional<std::vector<float>> TraceState::read(Index row) const {
  const std::vector<float> means = read_unchecked(row);
  std::uint64_t checksum = 0;
  file_.read(offset_of(row + 1) - sizeof checksum, std::as_writable_bytes(std::span(&checksum, 1)));
  return checksum == checksum_of(means) ? std::optional(means) : std::nullopt;
}

std::vector<float> TraceState::shown(Index row) const {
  return read(row).value_or(std::vector<float>(size_.channels * size_.volume.width, NAN));
}

void TraceState::append(const State& shard, Index first_row) {
  const auto& other = dynamic_cast<const TraceState&>(shard);
  for (Index row = 0; row < other.rows_; ++row) {
    if (const auto means = other.read(row)) write(first_row + row, *means);
  }
}

void TraceState::write_output(const std::filesystem::path& path, io::WriteOptions options) const {
  file_.sync();
  if (is_csv(path)) return write_csv(path, options.overwrite);
  options.flat = true;
  options.voxel_size = {};
  options.position = {};
  options.corner = {};
  io::VolumeWriter writer(path, {1, size_.channels, {1, rows_, size_.volume.width}}, options);
  for (Index row = 0; row < rows_; ++row) {
    const std::vector<float> means = shown(row);
    for (Index channel = 0; channel < size_.channels; ++channel) {
      writer.write_box({0, channel}, {0, row, 0},
                       {&means[channel * size_.volume.width], size_.volume});
    }
  }
  writer.publish();
}

void TraceState::write_csv(const std::filesystem::path& path, bool overwrite) const {
  const nlohmann::json parameters = header_.parameters();
  const auto interval = parameters.value("seconds_per_frame", nlohmann::json());
  io::AtomicFile output(path, overwrite);
  std::uint64_t size = 0;
  const auto write_line = [&](const std::string& line) {
    output.file().write(std::exchange(size, size + line.size() + 1), line + '\n');
  };
  write_line(fmt::format("frame,{}{}{}", interval.is_null() ? "" : "seconds,",
                         size_.channels > 1 ? "channel," : "",
                         fmt::join(parameters.at("label_numbers").get<std::vector<Index>>(), ",")));
  for (Index row = 0; row < rows_; ++row) {
    const std::vector<float> means = shown(row);
    const Index frame = header_.frames[row];
    for (Index channel = 0; channel < size_.channels; ++channel) {
      std::string line = fmt::to_string(frame);
      // Twelve digits give 0.3 for 3 times 0.1.
      if (!interval.is_null()) line += fmt::format(",{:.12g}", interval.get<double>() * frame);
      if (size_.channels > 1) line += fmt::format(",{}", channel);
      for (const float mean :
           std::span(means).subspan(channel * size_.volume.width, size_.volume.width)) {
        // NumPy, pandas, R and MATLAB all read this spelling.
        line += std::isnan(mean) ? ",NaN" : fmt::format(",{}", mean);
      }
      write_line(line);
    }
  }
  output.commit();
}

}  // namespace rldecon::output
