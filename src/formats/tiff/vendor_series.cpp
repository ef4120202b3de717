// ScanImage, MetaMorph and Zeiss LSM files.

#include <algorithm>
#include <pugixml.hpp>

#include "src/formats/text.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

/// The number of items in a MATLAB literal such as "[1;2]".
Index count_matlab_items(std::string_view literal) {
  Index count = 0;
  bool within = false;
  for (const char letter : literal) {
    const bool digit = letter >= '0' && letter <= '9';
    if (digit && !within) ++count;
    within = digit;
  }
  return count;
}

/// ScanImage's lines of "SI.key = value". Since 2016 they follow the TIFF header; before, they were
/// in the description, as "scanimage.SI.key" or, in version 3, "state.key".
class ScanImageSettings {
 public:
  explicit ScanImageSettings(const Source& source) {
    constexpr std::uint64_t kMagic = 117637889;
    const TiffFile& file = source.file;
    if (file.dialect().big && file.integers_at(16, 1).front() == kMagic) {
      lines_ = file.read_text(32, std::min(file.integers_at(24, 1).front(), kMaxDescriptionBytes));
    } else if (source.description.find("scanimage.SI") != std::string::npos) {
      lines_ = source.description;
      prefix_ = "scanimage.";
    } else if (source.description.starts_with("state.")) {
      lines_ = source.description;
    } else if (source.description.starts_with("frameNumbers")) {
      lines_ = file.text(source.first, Tag::software);
    }
  }

  [[nodiscard]] std::string_view text(const std::string& key) const {
    return find_setting(lines_, prefix_ + key).value_or("");
  }
  /// Gives `fallback` unless the setting is a usable count, which "Inf" is not.
  [[nodiscard]] Index count(const std::string& key, Index fallback = 1) const {
    const Index number = parse_number<Index>(text(key)).value_or(0);
    return number >= 1 && number <= kMaxPlanes ? number : fallback;
  }
  [[nodiscard]] double number(const std::string& key) const {
    return parse_number<double>(text(key)).value_or(0);
  }

 private:
  std::string lines_;
  std::string prefix_;
};

/// The axes that count ScanImage's frames.
std::vector<Axis> scanimage_frame_axes(const ScanImageSettings& settings, Index frames) {
  const std::string stack = "SI.hStackManager.";
  const Index slices =
      settings.count(stack + "actualNumSlices", settings.count(stack + "numSlices"));
  if (slices == 1 || settings.text(stack + "enable") == "false") return {{'T', frames}};

  if (settings.text("SI.hFastZ.enable") == "true") {
    // The frames during which the objective flies back are stored too.
    const Index depth = settings.count(stack + "numFramesPerVolumeWithFlyback",
                                       settings.count("SI.hFastZ.numFramesPerVolume", slices));
    if (frames % depth == 0) return {{'T', frames / depth}, {'Z', depth}};
  } else {
    const Index repeats = std::max<Index>(1, settings.count(stack + "framesPerSlice") /
                                                 settings.count("SI.hScan2D.logAverageFactor"));
    if (frames % repeats == 0) return {{'Z', frames / repeats}, {'T', repeats}};
  }
  return {{'I', frames}};
}

/// Nothing for a slow stack, whose T counts repeats at one depth.
std::optional<double> scanimage_interval(const ScanImageSettings& settings,
                                         const DatasetInfo& info) {
  if (info.axes.front().name != 'T') return std::nullopt;
  if (info.has_axis('Z')) {
    const double rate = settings.number("SI.hRoiManager.scanVolumeRate");
    return to_seconds(rate > 0 ? 1 / rate : 0);
  }
  // Each page is the mean of this many frames.
  const Index averaged = settings.count("SI.hScan2D.logAverageFactor");
  return to_seconds(settings.number("SI.hRoiManager.scanFramePeriod") *
                    static_cast<double>(averaged));
}

/// MetaMorph's settings are pairs of a number and either a value or the offset of one.
VoxelSize stk_calibration(const Source& source) {
  enum Setting { calibrated = 3, x_size = 4, y_size = 5, unit_name = 6 };
  const Entry* entry = source.first.find(Tag::stk_settings);
  if (entry == nullptr || entry->type != FieldType::uint32 || entry->count > UINT16_MAX) return {};
  const TiffFile& file = source.file;
  const auto ratio_at = [&](std::uint64_t offset) {
    const std::vector<std::uint64_t> parts = file.integers_at(offset, 2);
    return parts[1] == 0 ? 0 : static_cast<double>(parts[0]) / static_cast<double>(parts[1]);
  };
  double x = 0;
  double y = 0;
  std::string unit;
  const std::vector<std::uint64_t> words =
      file.integers_at(file.offset_in(*entry), 2 * entry->count);
  for (auto pair = words.begin(); pair != words.end(); pair += 2) {
    if (pair[0] == calibrated && pair[1] == 0) return {};
    if (pair[1] == 0) continue;
    if (pair[0] == x_size) x = ratio_at(pair[1]);
    if (pair[0] == y_size) y = ratio_at(pair[1]);
    if (pair[0] == unit_name) {
      unit = file.read_text(pair[1] + 4,
                            std::min<std::uint64_t>(file.integers_at(pair[1], 1).front(), 32));
    }
  }
  return {.y = to_micrometres(y, unit), .x = to_micrometres(x, unit)};
}

/// Zeiss goes on writing 32-bit offsets past 4 GB. Pages are stored in order, so each starts after
/// the last strip of the one before.
void unwrap_lsm_offsets(const Source& source, Series& series) {
  if (source.file.size() <= UINT32_MAX) return;
  if (series.info.has_axis('R') && series.info.has_axis('T')) {
    throw Malformed(
        "an LSM file over 4 GB with both positions and time points is not supported; export it as "
        "OME-TIFF");
  }
  std::uint64_t floor = 1;
  for (PageAddress& address : series.pages) {
    address.wrapped_after = floor;
    floor = read_page(source.file, address).offsets.back();
  }
}

}  // namespace

std::optional<Series> scanimage_series(const Source& source) {
  const ScanImageSettings settings(source);
  Index channels = settings.count("state.acq.numberOfChannelsSave", 0);
  for (const char* key : {"SI.hChannels.channelSave", "SI5.channelsSave", "SI4.channelsSave"}) {
    channels = std::max(channels, count_matlab_items(settings.text(key)));
  }
  if (channels == 0) return std::nullopt;
  Series series = page_series(source, "scanimage");
  DatasetInfo& info = series.info;
  info.axes = scanimage_frame_axes(settings, (std::ssize(series.pages) + channels - 1) / channels);
  info.axes.push_back({'C', channels});
  check_page_count(source, series);
  info.frame_interval = scanimage_interval(settings, info);
  if (info.has_axis('Z')) {
    info.voxel_size.z =
        to_micrometres(std::abs(settings.number("SI.hStackManager.stackZStepSize")));
  }
  return series;
}

std::optional<Series> stk_series(const Source& source) {
  const Entry* entry = source.first.find(Tag::stk_planes);
  if (entry == nullptr || entry->type != FieldType::rational) return std::nullopt;
  Series series = page_series(source, "stk");
  DatasetInfo& info = series.info;
  info.voxel_size = stk_calibration(source);
  // MetaMorph's multi-page TIFFs have this tag too, for one plane, in every page.
  if (entry->count <= 1) return series;
  info.axes = {{'I', static_cast<Index>(std::min<std::uint64_t>(entry->count, kMaxPlanes + 1))}};
  extend_contiguously(source, info.plane_count(), series);
  check_page_count(source, series);

  // A plane has six words: the distance to the next as a fraction, and two dates and times.
  const std::vector<std::uint64_t> words =
      source.file.integers_at(source.file.offset_in(*entry), 6 * entry->count);
  bool all_moved = true;
  bool all_later = true;
  for (std::size_t plane = 0; plane < words.size(); plane += 6) {
    all_moved = all_moved && words[plane] != 0 && words[plane + 1] != 0;
    all_later = all_later && (plane == 0 || words[plane + 3] != words[plane - 3]);
  }
  info.axes.front().name = all_moved ? 'Z' : all_later ? 'T' : 'I';
  if (all_moved) {
    const double step = static_cast<std::int32_t>(words[0]) / static_cast<double>(words[1]);
    info.voxel_size.z = to_micrometres(std::abs(step));
  }
  return series;
}

void add_metaseries_calibration(const std::string& description, DatasetInfo& info) {
  pugi::xml_document xml;
  if (!description.starts_with("<MetaData>") || !xml.load_string(description.c_str())) return;
  const pugi::xml_node plane = xml.child("MetaData").child("PlaneInfo");
  const auto property = [&](const char* id) -> std::string_view {
    return plane.find_child_by_attribute("prop", "id", id).attribute("value").value();
  };
  info.format = "metaseries";
  info.significant_bits = parse_number<int>(property("bits-per-pixel")).value_or(0);
  info.channels = {{.name = std::string(property("_IllumSetting_")),
                    .objective = std::string(property("_MagSetting_")),
                    .na = parse_positive(property("_MagNA_")),
                    .index = parse_positive(property("_MagRI_")),
                    .emission = parse_positive(property("wavelength"))}};
  if (property("spatial-calibration-state") != "on") return;
  const std::string_view unit = property("spatial-calibration-units");
  info.voxel_size = {
      .y = to_micrometres(parse_number<double>(property("spatial-calibration-y")), unit),
      .x = to_micrometres(parse_number<double>(property("spatial-calibration-x")), unit)};
}

std::optional<Series> lsm_series(const Source& source) {
  const Entry* entry = source.first.find(Tag::lsm_info);
  if (entry == nullptr) return std::nullopt;
  // Byte offsets within Zeiss's structure, which has grown from version to version.
  enum Field {
    structure_bytes = 4,
    depth = 16,
    times = 24,
    x_metres = 40,
    y_metres = 48,
    z_metres = 56,
    scan_type = 88,
    interval_seconds = 112,
    positions = 264,
    tiles = 268
  };
  const auto field = [&](Field offset, std::uint64_t bytes = 4) {
    return source.file.integers_at(source.file.offset_in(*entry) + offset, 1, bytes).front();
  };
  const auto count = [&](Field offset) -> Index {
    return offset + 4U > field(structure_bytes)
               ? 1
               : std::clamp<Index>(static_cast<Index>(field(offset)), 1, kMaxPlanes + 1);
  };
  const auto length = [&](Field offset) {
    return to_micrometres(std::bit_cast<double>(field(offset, 8)), "m");
  };

  Series series = page_series(source, "lsm");
  series.sample_axis = 'C';
  series.info.channels =
      lsm_channels(source.file, source.file.offset_in(*entry), series.kind.samples);
  // The other scans are of lines and points, whose pages have Z or T down their height.
  const std::uint64_t scan = field(scan_type, 2);
  if (scan == 0 || scan == 3 || scan == 6 || scan == 7) {
    series.info.axes = {
        {'R', count(tiles) * count(positions)}, {'T', count(times)}, {'Z', count(depth)}};
    series.info.voxel_size = {count(depth) > 1 ? length(z_metres) : std::nullopt, length(y_metres),
                              length(x_metres)};
    if (count(times) > 1 && interval_seconds + 8U <= field(structure_bytes)) {
      series.info.frame_interval = to_seconds(std::bit_cast<double>(field(interval_seconds, 8)));
    }
    check_page_count(source, series);
  }
  unwrap_lsm_offsets(source, series);
  return series;
}

}  // namespace rldecon::io::tiff
