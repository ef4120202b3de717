#include "src/formats/zarr/omero.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "src/formats/channel.hpp"
#include "src/formats/json.hpp"
#include "src/formats/zarr/array.hpp"
#include "src/formats/zarr/pyramid.hpp"

namespace rldecon::io::zarr {
namespace {

/// The format requires a colour, and viewers add the channels up, so they must differ.
std::uint32_t fallback_colour(Index channel, Index channels) {
  static constexpr std::array<std::uint32_t, 6> kColours{0x00FF00, 0xFF00FF, 0x00FFFF,
                                                         0xFFFF00, 0xFF0000, 0x0000FF};
  return channels == 1 ? kWhite : kColours[channel % std::ssize(kColours)];
}

/// The format requires it, and viewers take their contrast from it. It is read back from the store,
/// so that it is the same whichever runs and shards wrote that.
nlohmann::json display_window(PlaneReader& reader, Shape shape, Index volume) {
  std::vector<float> plane(shape.plane_size());
  float low = 0;
  float high = 0;
  for (Index z = 0; z < shape.depth; ++z) {
    const Window whole{0, 0, shape.height, shape.width};
    if (!reader.is_stored(volume * shape.depth + z, whole)) break;  // Every frame failed.
    reader.read(volume * shape.depth + z, whole, std::span(plane));
    for (const float sample : plane) {
      if (!std::isfinite(sample)) continue;
      low = std::min(low, sample);
      high = std::max(high, sample);
    }
  }
  if (high == low) high = 1;
  return {{"min", low}, {"start", low}, {"end", high}, {"max", high}};
}

}  // namespace

void read_omero(const nlohmann::json& omero, DatasetInfo& info) {
  const auto list = json_member(omero, "channels", nlohmann::json());
  const Index count = info.size_of('C');
  if (!list.is_array() || std::ssize(list) != count) return;
  std::vector<Channel> channels;
  for (Index i = 0; const nlohmann::json& entry : list) {
    Channel channel{.name = json_member(entry, "label", std::string()),
                    .colour = parse_colour(json_member(entry, "color", std::string()))};
    if (info.provenance && channel.colour == fallback_colour(i, count)) channel.colour.reset();
    fill_in(channel, info.channel(i++));
    channels.push_back(channel);
  }
  info.channels = channels;
}

nlohmann::json describe_omero(Store store, const OutputLayout& layout,
                              const Provenance& provenance) {
  const std::vector<Channel>& channels = provenance.channels;
  const auto is_plain = [](const Channel& channel) {
    return channel.name.empty() && !channel.colour;
  };
  if (std::ranges::all_of(channels, is_plain)) return {};
  // The first frame that did not fail.
  Slot slot;
  for (const Slot& missing : provenance.missing) {
    if (missing.frame == slot.frame && slot.frame + 1 < layout.dimensions.frames) ++slot.frame;
  }
  const Level coarsest = levels_of(layout.dimensions.volume).back();
  Array array(store, Node(store, std::to_string(coarsest.number)));
  const auto reader = read_array(std::move(store), std::move(array), false);
  reader->limit_buffers({0, 1});

  nlohmann::json list;
  for (const Channel& channel : channels) {
    const auto colour =
        channel.colour.value_or(fallback_colour(slot.channel, std::ssize(channels)));
    nlohmann::json& entry = list.emplace_back(nlohmann::json{
        {"active", true},
        {"color", fmt::format("{:06X}", colour)},
        {"window", display_window(*reader, coarsest.shape, layout.volume_index(slot))}});
    if (!channel.name.empty()) entry["label"] = nlohmann::json::parse(dump_json(channel.name));
    ++slot.channel;
  }
  return {{"channels", list}};
}

}  // namespace rldecon::io::zarr
