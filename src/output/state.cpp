#include "src/output/state.hpp"

#include <algorithm>

#include "src/base/stack_checks.hpp"
#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/output/summary.hpp"
#include "src/output/traces.hpp"

namespace rldecon::output {
namespace {

[[noreturn]] void throw_damaged(const io::File& file) {
  throw InputError(file.name() + ": damaged, or from another version of rldecon");
}

}  // namespace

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
    io::count_planes(std::array{header.dimensions().channels});
    check_shape(header.dimensions().volume, "");
    file.require(text.size(), count * sizeof(Index));
    header.frames.resize(count);
  } catch (const std::exception&) {
    throw_damaged(file);
  }
  file.read(text.size(), std::as_writable_bytes(std::span(header.frames)));
  header.stored_bytes = text.size() + header.frames.size() * sizeof(Index);
  return header;
}

std::string StateHeader::bytes() const {
  return (std::string(kSignature) + to_json(record) + '\n')
      .append(reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Index));
}

nlohmann::json StateHeader::parameters() const { return io::parse_json_object(record.parameters); }

io::Dimensions StateHeader::dimensions() const {
  const nlohmann::json all = parameters();
  const nlohmann::json& sides = all.at("shape");
  return {std::ssize(frames), all.at("channels"), {sides.at(0), sides.at(1), sides.at(2)}};
}

State::State(std::filesystem::path file, StateHeader header)
    : path_(std::move(file)),
      header_(std::move(header)),
      rows_(std::ssize(header_.frames)),
      size_(header_.dimensions()) {}

std::unique_ptr<State> State::make(const std::filesystem::path& file, StateHeader header) {
  if (header.parameters()["output"] == kSummary)
    return std::make_unique<SummaryState>(file, std::move(header));
  return std::make_unique<TraceState>(file, std::move(header));
}

std::unique_ptr<State> State::read(const std::filesystem::path& file) {
  std::unique_ptr<State> state = make(file, StateHeader::read(io::File::open(file)));
  state->load();
  return state;
}

}  // namespace rldecon::output
