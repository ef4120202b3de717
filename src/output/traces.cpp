#include "src/output/traces.hpp"

#include <fmt/ranges.h>

#include "src/formats/atomic_file.hpp"
#include "src/formats/hash.hpp"
#include "src/job/sinks/reduced_output.hpp"

namespace rldecon::job {
namespace {

std::uint64_t checksum_of(std::span<const float> means) {
  return io::hash64(std::as_bytes(means)) | 1U;
}

}  // namespace

TraceState::TraceState(std::filesystem::path output, StateHeader header)
    : State(std::move(output), std::move(header)) {}

std::uint64_t TraceState::offset_of(Index row) const {
  return start_ + row * (channels_ * shape_.width * sizeof(float) + sizeof(std::uint64_t));
}

void TraceState::load() {
  file_ = io::File::open(state_path(output_));
  start_ = check_header(file_);
  file_.require(0, offset_of(rows_));
  loaded_ = true;
}

void TraceState::open_for_writing() {
  State::open_for_writing();
  file_ = lock_->under_claim(state_path(output_));
  start_ = check_header(file_);
  if (loaded_) renew_input_hashes();
}

/// A frame that failed may have been mended, and its old hash would refuse the next resume. The
/// rows follow the header, so the header must keep its length.
void TraceState::renew_input_hashes() {
  StateHeader stored = StateHeader::read(file_);
  Json parameters = stored.parameters();
  const Json now = header_.parameters().value("input_hashes", Json::object());
  for (const auto& [number, hash] : parameters["input_hashes"].items()) {
    const Json fresh = now.value(number, Json());
    if (fresh.dump().size() == hash.dump().size()) hash = fresh;
  }
  stored.record.parameters = json_text(parameters, -1);
  if (const std::string bytes = stored.bytes(); bytes.size() == start_) file_.write(0, bytes);
}

void TraceState::write(Index row, std::span<const float> means) {
  const std::uint64_t checksum = checksum_of(means);
  std::string bytes(reinterpret_cast<const char*>(means.data()), means.size_bytes());
  file_.write(offset_of(row),
              bytes.append(reinterpret_cast<const char*>(&checksum), sizeof checksum));
  is_empty_ = false;
}

std::optional<std::vector<float>> TraceState::read(Index row) const {
  std::vector<float> means(channels_ * shape_.width);
  std::uint64_t checksum = 0;
  file_.read(offset_of(row), std::as_writable_bytes(std::span(means)));
  file_.read(offset_of(row + 1) - sizeof checksum, std::as_writable_bytes(std::span(&checksum, 1)));
  return checksum == checksum_of(means) ? std::optional(means) : std::nullopt;
}

std::vector<float> TraceState::shown(Index row) const {
  return read(row).value_or(std::vector<float>(channels_ * shape_.width, NAN));
}

void TraceState::append(const State& shard, Index first_row) {
  const auto& other = dynamic_cast<const TraceState&>(shard);
  for (Index row = 0; row < other.rows_; ++row) {
    if (const auto means = other.read(row)) write(first_row + row, *means);
  }
}

void TraceState::write_output(const io::WriteOptions& options) const {
  file_.sync();
  if (is_csv(output_)) return write_csv(options.overwrite);
  io::WriteOptions table = options;
  table.flat = true;
  table.voxel_size = {};
  io::VolumeWriter writer(output_, {1, channels_, {1, rows_, shape_.width}}, table);
  for (Index row = 0; row < rows_; ++row) {
    const std::vector<float> means = shown(row);
    for (Index channel = 0; channel < channels_; ++channel) {
      writer.write_box({0, channel}, {0, row, 0}, {&means[channel * shape_.width], shape_});
    }
  }
  writer.publish();
}

void TraceState::write_csv(bool overwrite) const {
  const Json parameters = header_.parameters();
  const Json interval = parameters.value("seconds_per_frame", Json());
  io::AtomicFile output(output_, overwrite);
  std::uint64_t size = 0;
  const auto write_line = [&](const std::string& line) {
    output.file().write(std::exchange(size, size + line.size() + 1), line + '\n');
  };
  write_line(fmt::format("frame,{}{}{}", interval.is_null() ? "" : "seconds,",
                         channels_ > 1 ? "channel," : "",
                         fmt::join(parameters.at("label_numbers").get<std::vector<Index>>(), ",")));
  for (Index row = 0; row < rows_; ++row) {
    const std::vector<float> means = shown(row);
    const Index frame = header_.frames[row];
    for (Index channel = 0; channel < channels_; ++channel) {
      std::string line = fmt::to_string(frame);
      // Twelve digits give 0.3 for 3 times 0.1.
      if (!interval.is_null()) line += fmt::format(",{:.12g}", interval.get<double>() * frame);
      if (channels_ > 1) line += fmt::format(",{}", channel);
      for (const float mean : std::span(means).subspan(channel * shape_.width, shape_.width)) {
        // NumPy, pandas, R and MATLAB all read this spelling.
        line += std::isnan(mean) ? ",NaN" : fmt::format(",{}", mean);
      }
      write_line(line);
    }
  }
  output.commit();
}

}  // namespace rldecon::job
