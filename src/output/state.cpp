#include "src/output/state.hpp"

#include <algorithm>

#include "src/base/stack_checks.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/job/sinks/reduced_output.hpp"

namespace rldecon::job {
namespace {

/// The number is the format's version.
constexpr std::string_view kSignature = "rldecon state 1\n";

std::filesystem::path lock_path(const std::filesystem::path& output) {
  return output.string() + ".lock";
}

[[noreturn]] void throw_damaged(const io::File& file) {
  throw InputError(file.name() +
                   ": damaged, or from another version of rldecon; start again with --overwrite");
}

}  // namespace

std::filesystem::path state_path(const std::filesystem::path& output) {
  return output.string() + ".state";
}

StateHeader StateHeader::read(const io::File& file) {
  constexpr std::uint64_t kPiece = 1 << 16;
  const std::uint64_t most = std::min(file.size(), io::kMaxDescriptionBytes);
  std::string text = file.read_text(0, std::min(kPiece, most));
  if (!text.starts_with(kSignature)) throw_damaged(file);
  while (text.find('\n', kSignature.size()) == std::string::npos) {
    if (text.size() == most) throw_damaged(file);
    text = file.read_text(0, std::min(2 * text.size(), most));
  }
  text.resize(text.find('\n', kSignature.size()) + 1);
  StateHeader header{
      io::parse_provenance(text.substr(kSignature.size())).value_or(io::Provenance{})};
  try {
    const auto count = header.parameters().at("frame_count").get<Index>();
    io::count_planes(std::array{count});
    io::count_planes(std::array{header.channels()});
    check_shape(header.shape(), "");
    file.require(text.size(), count * sizeof(Index));
    header.frames.resize(count);
  } catch (const std::exception&) {
    throw_damaged(file);
  }
  file.read(text.size(), std::as_writable_bytes(std::span(header.frames)));
  return header;
}

std::string StateHeader::bytes() const {
  return (std::string(kSignature) + to_json(record) + '\n')
      .append(reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Index));
}

Json StateHeader::parameters() const { return io::parse_json_object(record.parameters); }

Index StateHeader::channels() const { return parameters().at("channels"); }

Shape StateHeader::shape() const {
  const Json sides = parameters().at("shape");
  return {sides.at(0), sides.at(1), sides.at(2)};
}

State::State(std::filesystem::path output, StateHeader header)
    : output_(std::move(output)),
      header_(std::move(header)),
      rows_(std::ssize(header_.frames)),
      channels_(header_.channels()),
      shape_(header_.shape()) {}

State::~State() {
  std::error_code ignored;
  if (!lock_ || !lock_->is_ours()) return;
  if (is_empty_) std::filesystem::remove(state_path(output_), ignored);
  std::filesystem::remove(lock_path(output_), ignored);
}

void State::open_for_writing() {
  lock_ = io::File::claim(lock_path(output_), output_);
  if (!lock_) {
    throw InputError(output_.string() +
                     ": another process is writing it; wait for that, or choose another output");
  }
  if (loaded_) return;
  remove_files();
  io::AtomicFile fresh(state_path(output_), true);
  fresh.file().write(0, header_.bytes());
  fresh.file().resize(fresh.file().size() + body_bytes());
  fresh.commit();
  is_empty_ = true;
}

std::uint64_t State::check_header(const io::File& file) const {
  const StateHeader stored = StateHeader::read(file);
  if (stored.record.fingerprint != header_.record.fingerprint || stored.frames != header_.frames ||
      stored.shape() != shape_ || stored.channels() != channels_) {
    throw_damaged(file);
  }
  const std::string line = file.read_text(0, std::min(file.size(), 2 * stored.bytes().size()));
  return line.find('\n', kSignature.size()) + 1 + rows_ * sizeof(Index);
}

void State::remove_files() const {
  if (lock_ && !lock_->is_ours()) return;
  std::error_code ignored;
  for (const std::filesystem::path& file : files()) std::filesystem::remove(file, ignored);
}

void State::publish(const io::WriteOptions& options, bool overwrite) {
  if (lock_) lock_->sync();  // This throws if another process has taken the output over.
  Json parameters = header_.parameters();
  Json& missing = parameters["missing_frames"] = Json::array();
  for (Index row = 0; row < rows_; ++row) {
    if (!has(row)) missing.push_back(header_.frames[row]);
  }
  if (std::ssize(missing) == rows_) return remove_files();
  const bool is_final = missing.empty() && !parameters.contains("shard") && !is_csv(output_);
  write_output(fitted_to(output_, {.compression = options.compression,
                                   .threads = options.threads,
                                   .voxel_size = header_.record.voxel_size,
                                   .parameters = json_text(parameters, -1),
                                   .fingerprint = header_.record.fingerprint,
                                   .overwrite = overwrite}));
  if (is_final) remove_files();
}

}  // namespace rldecon::job
