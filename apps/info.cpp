#include <sstream>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/io/dataset.hpp"
#include "src/io/statistics.hpp"

namespace rldecon::app {
namespace {

Json info_json(const io::DatasetInfo& info, const io::SampleStatistics& statistics) {
  Json shape = Json::array();
  for (const io::Axis& axis : info.axes) shape.push_back(axis.size);
  const auto known = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  const io::VoxelSize& voxel = info.voxel_size;
  return {{"file", info.name},
          {"format", info.format},
          {"shape", shape},
          {"axes", info.axis_names()},
          {"dtype", to_string(info.type)},
          {"bits", info.type.bits},
          {"min", statistics.min},
          {"max", statistics.max},
          {"mean", statistics.mean},
          {"non_finite", statistics.non_finite},
          {"pixel_size_um", {{"z", known(voxel.z)}, {"y", known(voxel.y)}, {"x", known(voxel.x)}}},
          {"frame_interval_s", known(info.frame_interval)},
          {"saturated", statistics.saturated},
          {"samples_at_max", statistics.at_max},
          {"notes", info.notes},
          {"provenance", info.provenance ? Json::parse(to_json(*info.provenance)) : Json()}};
}

std::string info_text(const io::DatasetInfo& info, const io::SampleStatistics& statistics) {
  std::ostringstream text;
  text.precision(8);
  text << "format      " << info.format << "\nshape       " << info.describe_axes()
       << "\ndtype       " << to_string(info.type);
  if (info.type.bits % 8 != 0) text << " (" << info.type.bits << "-bit)";
  text << "\nmin         " << statistics.min << "\nmax         " << statistics.max
       << "\nmean        " << statistics.mean;
  if (statistics.non_finite > 0)
    text << "\nNaN or Inf  " << statistics.non_finite << " samples, left out above";

  const io::VoxelSize& voxel = info.voxel_size;
  text << "\npixel size  ";
  if (voxel.x) {
    text << voxel.y.value_or(*voxel.x) << " x " << *voxel.x << " um";
  } else {
    text << "unknown";
  }
  if (voxel.z) text << "\nz step      " << *voxel.z << " um";
  if (info.frame_interval) text << "\ninterval    " << *info.frame_interval << " s";
  text << "\nsaturated   ";
  if (statistics.saturated) {
    text << "yes: " << statistics.at_max << " at the maximum; --saturation " << statistics.max
         << " leaves them out of the fit";
  } else {
    text << "no";
  }
  if (info.provenance) {
    text << "\nprovenance  " << to_json(*info.provenance);
  }
  return text.str() + "\n";
}

class InfoCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags
        .text("file", "FILE",
              "A TIFF, HDF5 (file.h5:/dataset), .npy or .mat file, or a folder of planes", input_)
        .required();
    flags.toggle("--json", "Print JSON", json_);
  }

  ExitStatus run() override {
    const std::shared_ptr<io::Dataset> dataset = io::open_dataset(input_);
    for (const std::string& line : dataset->info().notes) note(line);
    const io::SampleStatistics statistics = io::measure(*dataset);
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

const CommandEntry kInfoEntry("info", "Show a file's shape, axes, type, range and pixel size",
                              make_command<InfoCommand>);

}  // namespace
}  // namespace rldecon::app
