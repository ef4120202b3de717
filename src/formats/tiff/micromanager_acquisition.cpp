#include "src/formats/tiff/micromanager_acquisition.hpp"

#include <algorithm>
#include <cmath>

#include "src/formats/channel.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/ome_xml.hpp"

namespace rldecon::io::tiff {
namespace {

nlohmann::json micromanager_page(const Series& series, Index page) try {
  const PageAddress& address = series.pages[page];
  if (address.directory == 0) return {};
  const TiffFile file(series.info.files[address.file]);
  return parse_json_object(
      file.text(file.directory(address.directory), Tag::micromanager_metadata));
} catch (const InputError&) {
  return {};  // The samples do not depend on it.
}

/// Version 1 writes some numbers as text. NaN if there is none.
double micromanager_number(const nlohmann::json& page, const char* key) {
  return parse_number<double>(json_member(page, key, std::string()))
      .value_or(json_member(page, key, double{NAN}));
}

/// Version 2 no longer has the pixel size in its summary.
VoxelSize ome_voxel_size(const Source& source) {
  try {
    const std::optional<OmeDocument> ome = parse_ome_xml(source.description);
    return ome && !ome->images.empty() ? ome->images.front().info.voxel_size : VoxelSize{};
  } catch (const Malformed&) {
    return {};
  }
}

}  // namespace

std::vector<std::filesystem::path> files_sharing_name(const Source& source,
                                                      const std::string& marker) {
  std::vector<std::filesystem::path> files;
  const std::string name = source.path.filename();
  if (name.rfind(marker) == std::string::npos) return files;
  const std::string prefix = name.substr(0, name.rfind(marker)) + marker;
  const std::filesystem::path folder = source.path.parent_path();
  for (const std::filesystem::path& listed : list_images(folder.empty() ? "." : folder)) {
    const std::string other = listed.filename();
    if (other != name && other.starts_with(prefix) &&
        lower_case_extension(other).starts_with(".tif")) {
      files.push_back(folder / other);
    }
  }
  return files;
}

void add_summary_calibration(const Source& source, const nlohmann::json& summary,
                             DatasetInfo& info) {
  const std::optional<double> pixel = to_micrometres(json_member(summary, "PixelSize_um", 0.0));
  info.voxel_size = pixel ? VoxelSize{.y = pixel, .x = pixel} : ome_voxel_size(source);
  info.voxel_size.z = to_micrometres(std::abs(json_member(summary, "z-step_um", 0.0)));
  // An interval of 0 means as fast as the camera goes.
  info.frame_interval = to_seconds(json_member(summary, "Interval_ms", 0.0), "ms");
  info.significant_bits =
      static_cast<int>(std::clamp(json_member(summary, "BitDepth", 0.0), 0.0, 64.0));
}

void add_micromanager_acquisition(const nlohmann::json& summary, Series& series) {
  DatasetInfo& info = series.info;
  const auto names = json_member(summary, "ChNames", std::vector<std::string>());
  const auto colours = json_member(summary, "ChColors", std::vector<std::int64_t>());
  info.channels.resize(info.size_of('C'));
  for (std::size_t i = 0; i < info.channels.size(); ++i) {
    Channel& channel = info.channels[i];
    if (channel.name.empty() && i < names.size()) channel.name = names[i];
    // NDTiff names its channels as they come, which need not be the summary's order.
    const std::size_t listed = std::ranges::find(names, channel.name) - names.begin();
    if (listed < std::min(names.size(), colours.size())) channel.colour = colours[listed] & kWhite;
  }

  // A page's notes take some tens of kilobytes, and these many settle a median.
  constexpr Index kMostFrames = 33;
  std::vector<double> times;
  for (Index frame = 0; frame < std::min(info.size_of('T'), kMostFrames); ++frame) {
    const nlohmann::json page = micromanager_page(series, frame * pages_per_step(info, 'T'));
    times.push_back(micromanager_number(page, "ElapsedTime-ms") / 1e3);
  }
  info.frame_interval = measured_interval(times, info.frame_interval);
}

void add_micromanager_position(Series& series) {
  const nlohmann::json page = micromanager_page(series, 0);
  const auto place = [&](const char* key) { return to_coordinate(micromanager_number(page, key)); };
  const Position position{place("ZPositionUm"), place("YPositionUm"), place("XPositionUm")};
  if (position != Position{}) series.info.position = position;
}

}  // namespace rldecon::io::tiff
