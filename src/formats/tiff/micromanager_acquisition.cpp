#include "src/formats/tiff/micromanager_acquisition.hpp"

#include <algorithm>
#include <cmath>

#include "src/formats/channel.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

nlohmann::json micromanager_page(const Series& series, Index page) try {
  const PageAddress& address = series.pages[page];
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

}  // namespace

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
