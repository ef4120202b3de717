// What a Zeiss LSM file says of its channels.

#include "src/formats/channel.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

/// Longer than any name, and short enough that a damaged length costs nothing.
constexpr std::uint64_t kLongestLsmText = 1024;

std::string lsm_text(const TiffFile& file, std::uint64_t offset, std::uint64_t bytes) {
  return std::string(trim(file.read_text(offset, std::min(bytes, kLongestLsmText))));
}

/// The scan's settings are a tree, stored as entries of a key, a type, a size and a value.
Channel lsm_optics(const TiffFile& file, std::uint64_t offset) {
  constexpr std::uint64_t kBranch = 0;
  constexpr std::uint64_t kEndOfBranch = 0xFFFFFFFF;
  constexpr std::uint64_t kObjective = 0x10000004;
  constexpr std::uint64_t kLaserWavelength = 0x90000003;
  constexpr int kMostEntries = 1 << 16;
  Channel optics{.modality = Modality::confocal, .method = "LSM"};
  for (int depth = 0, count = 0; count == 0 || (depth > 0 && count < kMostEntries); ++count) {
    const std::vector<std::uint64_t> entry = file.integers_at(offset, 3);
    depth += entry[0] == kEndOfBranch ? -1 : entry[1] == kBranch ? 1 : 0;
    if (entry[0] == kObjective) optics.objective = lsm_text(file, offset + 12, entry[2]);
    // An infrared laser excites with two photons.
    if (entry[0] == kLaserWavelength &&
        std::bit_cast<double>(file.integers_at(offset + 12, 1, 8).front()) > 700) {
      optics.modality = Modality::other;
      optics.method = "MultiPhotonMicroscopy";
    }
    offset += 12 + entry[2];
  }
  // As in "Plan-Apochromat 63x/1.40 Oil DIC M27".
  const std::string_view name = optics.objective;
  if (const std::size_t slash = name.find("x/"); slash != std::string_view::npos) {
    const std::size_t start = name.rfind(' ', slash) + 1;
    const std::string_view rest = name.substr(slash + 2);
    optics.magnification = parse_positive(name.substr(start, slash - start));
    optics.na = parse_positive(rest.substr(0, rest.find_first_not_of("0123456789.")));
    optics.index = immersion_index(rest);
  }
  return optics;
}

/// A size, two counts and two offsets lead to the colours as RGBA, and to the names, each after its
/// length.
void add_lsm_names(const TiffFile& file, std::uint64_t offset, std::vector<Channel>& channels) {
  const std::vector<std::uint64_t> head = file.integers_at(offset, 5);
  if (head[1] != channels.size() || head[2] != channels.size()) return;
  std::uint64_t colour = offset + head[3];
  std::uint64_t name = offset + head[4];
  for (Channel& channel : channels) {
    channel.colour = decode_unsigned(file.read_text(colour, 3), std::endian::big);
    const std::uint64_t bytes = file.integers_at(name, 1).front();
    channel.name = lsm_text(file, name + 4, bytes);
    // Zeiss's names for the detector behind the condenser.
    if (channel.name.starts_with("ChD") || channel.name.starts_with("T PMT")) {
      channel.modality = Modality::transmitted;
      channel.method = "T-PMT";
    }
    colour += 4;
    name += 4 + bytes;
  }
}

}  // namespace

std::vector<Channel> lsm_channels(const TiffFile& file, std::uint64_t offset, Index count) try {
  constexpr std::uint64_t kNamesField = 108;
  constexpr std::uint64_t kScanField = 124;
  if (file.integers_at(offset + 4, 1).front() < kScanField + 4) return {};
  const std::uint64_t names = file.integers_at(offset + kNamesField, 1).front();
  const std::uint64_t scan = file.integers_at(offset + kScanField, 1).front();
  std::vector<Channel> channels(count, scan == 0 ? Channel{} : lsm_optics(file, scan));
  if (names != 0) add_lsm_names(file, names, channels);
  return channels;
} catch (const InputError&) {
  return {};  // The samples do not depend on it.
}

}  // namespace rldecon::io::tiff
