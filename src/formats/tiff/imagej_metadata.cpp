#include "src/formats/tiff/imagej_metadata.hpp"

#include <algorithm>
#include <map>

#include "src/formats/channel.hpp"
#include "src/formats/palette.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

// Four letters as an integer.
constexpr std::uint64_t kImagejMagic = 0x494A494A;   // IJIJ
constexpr std::uint64_t kImagejInfo = 0x696E666F;    // info
constexpr std::uint64_t kImagejLabels = 0x6C61626C;  // labl
constexpr std::uint64_t kImagejLuts = 0x6C757473;    // luts

constexpr std::uint64_t kRampLevels = 3 * 256;

struct ImagejBlock {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

std::map<std::uint64_t, std::vector<ImagejBlock>> list_imagej_blocks(const Source& source) {
  const Entry* content = source.first.find(Tag::imagej_metadata);
  const Entry* counts = source.first.find(Tag::imagej_metadata_bytes);
  if (content == nullptr || counts == nullptr) return {};
  const std::vector<std::uint64_t> sizes = source.file.integers(*counts, kMaxPlanes);
  constexpr std::uint64_t kLongestHeader = 804;  // ImageJ's limit
  if (sizes.empty() || sizes[0] < 12 || sizes[0] > kLongestHeader) return {};
  std::uint64_t offset = source.file.offset_in(*content);
  const std::vector<std::uint64_t> header = source.file.integers_at(offset, sizes[0] / 4);
  std::map<std::uint64_t, std::vector<ImagejBlock>> blocks;
  std::size_t block = 0;
  for (std::size_t i = 1; header[0] == kImagejMagic && i + 1 < header.size(); i += 2) {
    for (std::uint64_t left = header[i + 1]; left > 0 && block + 1 < sizes.size(); --left) {
      offset += sizes[block++];
      blocks[header[i]].push_back({offset, sizes[block]});
    }
  }
  return blocks;
}

/// A table such as "Fire" has no one colour.
std::optional<std::uint32_t> ramp_colour(const std::vector<std::uint64_t>& levels, unsigned shift) {
  if (levels.size() != kRampLevels || palette_note(levels)) return std::nullopt;
  return levels[255] >> shift << 16U | levels[511] >> shift << 8U | levels[767] >> shift;
}

/// ImageJ shows only the first line.
std::string read_label(const TiffFile& file, ImagejBlock block) {
  constexpr std::uint64_t kLongest = 256;
  const auto units = file.integers_at(block.offset, std::min(block.bytes / 2, kLongest), 2);
  return to_utf8({units.begin(), std::ranges::find(units, '\n')});
}

/// Labels also hold the names of files, times and counters. One names a channel only if that
/// channel's other planes have it too, and no other channel has.
std::vector<std::string> channel_labels(const TiffFile& file, const DatasetInfo& info,
                                        const std::vector<ImagejBlock>& labels) {
  const Index channels = info.size_of('C');
  const Index stride = pages_per_step(info, 'C');
  // These many planes show whether the labels vary.
  const Index planes = std::min(std::ssize(labels), stride * channels * 8);
  std::vector<std::string> names(channels);
  for (Index plane = 0; plane < planes; ++plane) {
    const std::string label = read_label(file, labels[plane]);
    std::string& name = names[plane / stride % channels];
    if (name.empty()) name = label;
    // Bio-Formats counts, as in "c:1/3 z:1/20 - cells.nd2".
    if ((!label.empty() && label != name) || label.starts_with("c:")) return {};
  }
  const bool are_alike = std::ranges::count(names, names.front()) == channels;
  return (channels == 1 ? planes < 2 : are_alike) ? std::vector<std::string>() : names;
}

template <class Units>
std::string bytes_of_units(const Units& units) {
  return {reinterpret_cast<const char*>(units.data()), units.size() * sizeof(units[0])};
}

}  // namespace

std::vector<Channel> imagej_channels(const Source& source, const DatasetInfo& info) try {
  auto blocks = list_imagej_blocks(source);
  const TiffFile& file = source.file;
  std::vector<Channel> channels(info.size_of('C'));
  for (std::size_t i = 0;
       const std::string& name : channel_labels(file, info, blocks[kImagejLabels]))
    channels[i++].name = name;
  const std::vector<ImagejBlock>& luts = blocks[kImagejLuts];
  for (std::size_t i = 0; i < std::min(channels.size(), luts.size()); ++i) {
    if (luts[i].bytes == kRampLevels)
      channels[i].colour = ramp_colour(file.integers_at(luts[i].offset, kRampLevels, 1), 0);
  }
  if (const Entry* map = source.first.find(Tag::colour_map); map != nullptr && channels.size() == 1)
    channels[0].colour = ramp_colour(file.integers(*map, kRampLevels), 8);
  return channels;
} catch (const InputError&) {
  return {};  // The samples do not depend on it.
}

std::string imagej_ramp(std::uint32_t colour) {
  std::string levels;
  for (const unsigned shift : {16, 8, 0}) {
    for (unsigned step = 0; step < 256; ++step)
      levels += static_cast<char>(((colour >> shift & 0xFFU) * step + 127) / 255);
  }
  return levels;
}

std::vector<std::string> format_imagej_blocks(const Dimensions& dimensions,
                                              const Provenance& provenance) {
  const std::vector<Channel>& channels = provenance.channels;
  std::vector<std::uint32_t> header{kImagejMagic, kImagejInfo, 1};
  std::vector<std::string> blocks{{}, bytes_of_units(to_utf16(to_json(provenance)))};
  const auto add_kind = [&](std::uint32_t kind, const std::vector<std::string>& own, Index times) {
    header.insert(header.end(), {kind, static_cast<std::uint32_t>(std::ssize(own) * times)});
    for (Index i = 0; i < times; ++i) blocks.insert(blocks.end(), own.begin(), own.end());
  };

  std::vector<std::string> labels;
  std::vector<std::string> luts;
  Index label_bytes = 0;
  for (const Channel& channel : channels) {
    label_bytes += std::ssize(labels.emplace_back(bytes_of_units(to_utf16(channel.name))));
    luts.push_back(imagej_ramp(channel.colour.value_or(kWhite)));
  }
  if (label_bytes > 0) {
    // Each plane has its own label. In a long recording only the first ones get theirs.
    constexpr Index kMostLabelBytes = 1 << 19;
    const Index times = dimensions.frames * dimensions.volume.depth;
    add_kind(kImagejLabels, labels, std::clamp<Index>(kMostLabelBytes / label_bytes, 1, times));
  }
  if (std::ranges::any_of(channels, [](const Channel& own) { return own.colour.has_value(); }))
    add_kind(kImagejLuts, luts, 1);
  blocks.front() = bytes_of_units(header);
  return blocks;
}

}  // namespace rldecon::io::tiff
