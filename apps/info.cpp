#include <fmt/ranges.h>

#include <algorithm>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/formats/channel.hpp"
#include "src/formats/statistics.hpp"
#include "src/formats/text.hpp"

namespace rldecon::app {
namespace {

std::vector<io::Channel> stated_channels(const io::DatasetInfo& info) {
  return std::ranges::any_of(info.channels, io::is_stated) ? info.channels
                                                           : std::vector<io::Channel>();
}

/// "'DAPI', #0000FF, widefield, NA 1.4, emission 461 nm".
std::string channel_text(const io::Channel& channel) {
  std::vector<std::string> parts;
  const auto add = [&](fmt::format_string<double> words, std::optional<double> number) {
    if (number) parts.push_back(fmt::format(words, double{*number}));
  };
  if (!channel.name.empty()) parts.push_back(io::excerpt(channel.name));
  if (channel.colour) parts.push_back(fmt::format("#{:06X}", *channel.colour));
  if (channel.modality != io::Modality::unknown) {
    parts.push_back(to_string(channel.modality) +
                    (channel.method.empty() ? "" : " (" + io::excerpt(channel.method) + ")"));
  }
  add("excitation {:g} nm", channel.excitation);
  add("emission {:g} nm", channel.emission);
  add("pinhole {:g} um", channel.pinhole);
  add("pinhole {:.3g} Airy units", channel.pinhole_airy);
  if (!channel.objective.empty()) parts.push_back("objective " + io::excerpt(channel.objective));
  add("{:g}x", channel.magnification);
  add("NA {:g}", channel.na);
  add("immersion index {:g}", channel.index);
  return parts.empty() ? "nothing stated" : fmt::to_string(fmt::join(parts, ", "));
}

Json info_json(const io::DatasetInfo& info, const io::SampleStatistics& statistics) {
  Json shape = Json::array();
  for (const io::Axis& axis : info.axes) shape.push_back(axis.size);
  const io::VoxelSize& voxel = info.voxel_size;
  const io::Position& place = info.position;
  return {
      {"file", info.name},
      {"format", info.format},
      {"shape", shape},
      {"axes", info.axis_names()},
      {"dtype", to_string(info.type)},
      {"bits", info.type.bits},
      {"min", statistics.min},
      {"max", statistics.max},
      {"mean", statistics.mean},
      {"non_finite", statistics.non_finite},
      {"pixel_size_um",
       {{"z", json_or_null(voxel.z)}, {"y", json_or_null(voxel.y)}, {"x", json_or_null(voxel.x)}}},
      {"frame_interval_s", json_or_null(info.frame_interval)},
      {"position_um",
       {{"z", json_or_null(place.z)}, {"y", json_or_null(place.y)}, {"x", json_or_null(place.x)}}},
      {"channels", io::channels_json(stated_channels(info))},
      {"saturated", statistics.saturated},
      {"samples_at_max", statistics.at_max},
      {"notes", info.notes},
      {"provenance", info.provenance ? Json::parse(to_json(*info.provenance)) : Json()}};
}

std::string info_text(const io::DatasetInfo& info, const io::SampleStatistics& statistics) {
  std::string text;
  const auto add = [&](const char* name, const std::string& value) {
    text += fmt::format("{:12}{}\n", name, value);
  };
  const auto number = [](double value) { return fmt::format("{:.8g}", value); };
  add("format", info.format);
  add("shape", info.describe_axes());
  add("dtype", to_string(info.type) +
                   (info.type.bits % 8 != 0 ? fmt::format(" ({}-bit)", info.type.bits) : ""));
  add("min", number(statistics.min));
  add("max", number(statistics.max));
  add("mean", number(statistics.mean));
  if (statistics.non_finite > 0)
    add("NaN or Inf", fmt::format("{} samples, left out above", statistics.non_finite));
  const auto [z, y, x] = info.voxel_size;
  add("pixel size", x ? number(y.value_or(*x)) + " x " + number(*x) + " um" : "unknown");
  if (z) add("z step", number(*z) + " um");
  if (info.frame_interval) add("interval", number(*info.frame_interval) + " s");
  std::string place;
  for (const auto& [axis, at] :
       {std::pair{"z", info.position.z}, {"y", info.position.y}, {"x", info.position.x}}) {
    if (at) place += fmt::format("{}{} {}", place.empty() ? "" : ", ", axis, number(*at));
  }
  if (!place.empty()) add("position", place + " um");
  for (Index i = 0; const io::Channel& channel : stated_channels(info))
    add(fmt::format("channel {}", i++).c_str(), channel_text(channel));
  add("saturated",
      !statistics.saturated
          ? "no"
          : fmt::format("yes: {} at the maximum; --saturation {} leaves them out of the fit",
                        statistics.at_max, number(statistics.max)));
  if (info.provenance) {
    Json record = Json::parse(to_json(*info.provenance));
    // These may list thousands of hot pixels, and `auto` has the rest of them.
    if (record["parameters"].is_object()) record["parameters"].erase("choices");
    record.erase("channels");
    add("provenance", json_text(record, -1));
  }
  return text;
}

class InfoCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags
        .text("file", "FILE",
              "A TIFF, HDF5 (file.h5:/dataset), .npy or .mat file, a Zarr store, or a folder of "
              "planes",
              input_)
        .required();
    flags.toggle("--json", "Print JSON", json_);
  }

  ExitStatus run() override {
    const std::shared_ptr<io::Dataset> dataset = io::open_dataset(input_);
    for (const std::string& line : dataset->info().notes) note(line);
    const io::SampleStatistics statistics = io::statistics_of(*dataset);
    if (json_) {
      print_json(info_json(dataset->info(), statistics));
    } else {
      print(info_text(dataset->info(), statistics));
    }
    return ExitStatus::done;
  }

 private:
  std::string input_;
  bool json_ = false;
};

const CommandEntry kInfoEntry("info",
                              "Show a file's shape, axes, type, range, pixel size and channels",
                              make_command<InfoCommand>);

}  // namespace
}  // namespace rldecon::app
