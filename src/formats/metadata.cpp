#include "src/formats/metadata.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "src/formats/channel.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

constexpr int kProvenanceFormat = 1;

}  // namespace

std::string to_hex(std::span<const FrameHash> hashes) {
  return fmt::format("{:016x}", fmt::join(hashes, ""));
}

std::vector<FrameHash> parse_hashes(std::string_view digits) {
  std::vector<FrameHash> hashes(digits.size() / 16);
  for (std::size_t i = 0; i < hashes.size(); ++i)
    std::from_chars(digits.data() + 16 * i, digits.data() + 16 * (i + 1), hashes[i], 16);
  return hashes;
}

std::size_t find_frame_hashes(std::string_view json) {
  constexpr std::string_view kKey = R"("frame_hashes":")";
  return json.find(kKey) + kKey.size();
}

std::string to_json(const Provenance& provenance) {
  std::vector<std::array<Index, 2>> missing;
  missing.reserve(provenance.missing.size());
  for (const Slot& slot : provenance.missing) missing.push_back({slot.frame, slot.channel});
  const VoxelSize& size = provenance.voxel_size;
  const auto length = [](std::optional<double> value) {
    return value ? nlohmann::json(*value) : nlohmann::json();
  };
  nlohmann::json record = {{"software", "rldecon"},
                           {"format", kProvenanceFormat},
                           {"version", provenance.version},
                           {"parameters", parse_json_object(provenance.parameters)},
                           {"fingerprint", provenance.fingerprint},
                           {"axes", provenance.axes},
                           {"voxel_size_um", {length(size.z), length(size.y), length(size.x)}},
                           {"scale", provenance.scale},
                           {"missing", missing}};
  if (provenance.frame_interval) record["frame_interval_s"] = *provenance.frame_interval;
  if (!provenance.frame_hashes.empty()) record["frame_hashes"] = to_hex(provenance.frame_hashes);
  if (std::ranges::any_of(provenance.channels, is_stated))
    record["channels"] = channels_json(provenance.channels);
  const auto& [z, y, x, scale, shift] = provenance.position;
  if (z || y || x) record["position_um"] = {length(z), length(y), length(x)};
  if (scale != Position{}.unitless_scale) record["unitless_scale"] = scale;
  if (shift != Position{}.unitless_shift) record["unitless_shift"] = shift;
  if (const Point& corner = provenance.corner; corner != Point{})
    record["corner"] = {corner.z, corner.y, corner.x};
  std::string text;
  for (const char letter : dump_json(record)) {
    // These four occur only within strings, where an escape means the same.
    if (std::string_view("=<>&").find(letter) == std::string_view::npos) {
      text += letter;
    } else {
      text += fmt::format("\\u{:04x}", int{letter});
    }
  }
  return text;
}

std::optional<Provenance> parse_provenance(std::string_view text) {
  try {
    const nlohmann::json record = parse_json_object(text);
    if (record.value("software", "") != "rldecon") return std::nullopt;
    if (record.at("format") != kProvenanceFormat) return std::nullopt;
    const auto length = [&](std::size_t axis) {
      const nlohmann::json& value = record.at("voxel_size_um").at(axis);
      return to_micrometres(value.is_null() ? 0 : value.get<double>());
    };
    const auto coordinate = [&](std::size_t axis) -> std::optional<double> {
      const nlohmann::json value = record.value("position_um", nlohmann::json::array())[axis];
      return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
    };
    const auto [z, y, x] = json_member(record, "corner", std::array<Index, 3>{});
    Provenance provenance{
        .version = record.at("version").get<std::string>(),
        .parameters = dump_json(record.at("parameters")),
        .fingerprint = record.at("fingerprint").get<std::string>(),
        .axes = record.at("axes").get<std::string>(),
        .voxel_size = {length(0), length(1), length(2)},
        .frame_interval = to_seconds(json_member(record, "frame_interval_s", 0.0)),
        .scale = record.at("scale").get<double>(),
        .frame_hashes = parse_hashes(record.value("frame_hashes", "")),
        .channels = parse_channels(record.value("channels", nlohmann::json())),
        .position = {coordinate(0), coordinate(1), coordinate(2),
                     json_member(record, "unitless_scale", Position{}.unitless_scale),
                     json_member(record, "unitless_shift", Position{}.unitless_shift)},
        .corner = {z, y, x}};
    for (const auto& slot : record.at("missing")) {
      if (!slot.at(0).is_number_integer() || !slot.at(1).is_number_integer()) return std::nullopt;
      provenance.missing.push_back({slot[0].get<Index>(), slot[1].get<Index>()});
    }
    return provenance;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace rldecon::io
