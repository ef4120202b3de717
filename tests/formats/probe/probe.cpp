// Lets the Python tests see samples exactly as they are read and written, without a solver between.
//
//     rldecon_io_probe read INPUT SIDE             every plane to stdout as float64, read in
//     squares rldecon_io_probe copy INPUT OUTPUT KEY=VALUE...

#include <algorithm>
#include <iostream>
#include <map>
#include <vector>

#include "src/formats/hyperstack.hpp"
#include "src/formats/volume_writer.hpp"

namespace rldecon::io {
namespace {

void dump_planes(const std::string& input, Index side, Index first) {
  const std::shared_ptr<Dataset> dataset = open_dataset(input);
  const Window whole = dataset->whole_plane();
  std::vector<double> plane(whole.height * whole.width);
  for (Index index = first; index < dataset->info().plane_count(); ++index) {
    for (Index top = 0; top < whole.height; top += side) {
      for (Index left = 0; left < whole.width; left += side) {
        const Window window{top, left, std::min(side, whole.height - top),
                            std::min(side, whole.width - left)};
        std::vector<double> square(window.height * window.width);
        dataset->read(index, window, std::span(square));
        for (Index y = 0; y < window.height; ++y) {
          std::copy_n(&square[y * window.width], window.width,
                      &plane[(top + y) * whole.width + left]);
        }
      }
    }
    std::cout.write(reinterpret_cast<const char*>(plane.data()),
                    std::ssize(plane) * Index{sizeof(double)});
  }
}

/// With "frames=N", the output is a recording of N frames, and the input's are its last.
void copy_volumes(const std::string& input, const std::string& output,
                  std::map<std::string, std::string> settings) {
  settings.insert({{"dtype", "float32"},
                   {"scale", "1"},
                   {"compression", "none"},
                   {"parameters", "{}"},
                   {"frames", "0"}});
  const Hyperstack source =
      open_hyperstack(input, Reading::volumes, {.all_channels = true, .axes = settings["axes"]});
  const Index frames = std::stol(settings["frames"]);
  Dimensions dimensions = source.dimensions();
  dimensions.frames = std::max(dimensions.frames, frames);
  VolumeWriter writer(output, dimensions,
                      {.type = parse_choice<OutputType>(settings["dtype"]),
                       .scale = std::stod(settings["scale"]),
                       .compression = parse_choice<Compression>(settings["compression"]),
                       .voxel_size = source.info().voxel_size,
                       .frame_interval = source.info().frame_interval,
                       .parameters = settings["parameters"],
                       .recording = frames > 0});
  const Index first = dimensions.frames - source.dimensions().frames;
  Index clipped = 0;
  for (Index frame = 0; frame < source.dimensions().frames; ++frame) {
    for (Index channel = 0; channel < dimensions.channels; ++channel) {
      clipped += writer.write_volume({first + frame, channel}, source.planes({frame, channel}));
    }
  }
  writer.publish();
  std::cout << clipped << '\n';
}

}  // namespace
}  // namespace rldecon::io

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.at(0) == "read") {
    rldecon::io::dump_planes(words.at(1), std::stol(words.at(2)), std::stol(words.at(3)));
    return 0;
  }
  std::map<std::string, std::string> settings;
  for (std::size_t i = 3; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    settings[words[i].substr(0, equals)] = words[i].substr(equals + 1);
  }
  rldecon::io::copy_volumes(words.at(1), words.at(2), settings);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
