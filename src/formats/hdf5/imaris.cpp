#include <algorithm>
#include <cmath>
#include <ctime>
#include <sstream>

#include "src/formats/channel.hpp"
#include "src/formats/hdf5/layouts.hpp"
#include "src/formats/text.hpp"

// Imaris 5.5: a stack is /DataSet/ResolutionLevel 0/TimePoint T/Channel C/Data, padded to whole
// chunks, and every attribute is an array of characters.
namespace rldecon::io {
namespace {

constexpr const char* kImarisFullSize = "/DataSet/ResolutionLevel 0";
constexpr const char* kImarisImage = "/DataSetInfo/Image";

/// Empty if the group or its attribute is absent. Other programs write numbers as such.
std::string imaris_text(const hdf5::File& file, const std::string& group, const std::string& key) {
  if (!file.has(group)) return {};
  const hdf5::Handle object = file.open_object(group);
  const std::vector<double> numbers = file.number_attribute(object, key.c_str());
  return numbers.size() == 1 ? fmt::to_string(numbers[0])
                             : file.text_attribute(object, key.c_str());
}

void drop_imaris_padding(Hdf5Array& array, const std::string& path) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::string letter(1, "ZYX"[axis]);
    std::string text =
        imaris_text(*array.file, path.substr(0, path.rfind('/')), "ImageSize" + letter);
    if (text.empty() && path.starts_with(kImarisFullSize)) {
      text = imaris_text(*array.file, kImarisImage, letter);
    }
    if (text.empty()) continue;
    const Index size = parse_number<Index>(text).value_or(0);
    if (size < 1 || size > array.shape[axis]) {
      throw Malformed("the header claims a size of {} along {}, but {} are stored", excerpt(text),
                      letter, array.shape[axis]);
    }
    array.shape[axis] = size;
  }
}

/// The extents are the outer faces of the image, whatever its resolution.
std::optional<double> imaris_voxel_side(const hdf5::File& file, const std::string& axis,
                                        Index count) {
  const auto low = parse_number<double>(imaris_text(file, kImarisImage, "ExtMin" + axis));
  const auto high = parse_number<double>(imaris_text(file, kImarisImage, "ExtMax" + axis));
  if (!low || !high) return std::nullopt;
  const std::string unit = imaris_text(file, kImarisImage, "Unit");
  return to_micrometres(std::abs(*high - *low) / static_cast<double>(count), unit);
}

/// The centre of the first voxel along an axis whose voxels have a `side`.
std::optional<double> imaris_coordinate(const hdf5::File& file, const std::string& axis,
                                        std::optional<double> side) {
  const auto low = parse_number<double>(imaris_text(file, kImarisImage, "ExtMin" + axis));
  const auto high = parse_number<double>(imaris_text(file, kImarisImage, "ExtMax" + axis));
  const std::string unit = imaris_text(file, kImarisImage, "Unit");
  const std::optional<double> face = to_coordinate(low, unit);
  if (!side || !face) return std::nullopt;
  return *face + (high > low ? *side : -*side) / 2;
}

/// Red, green and blue from 0 to 1, as in "1.000 0.500 0.000".
std::optional<std::uint32_t> imaris_colour(const std::string& text) {
  std::istringstream words(text);
  std::uint32_t colour = 0;
  for (int i = 0; i < 3; ++i) {
    std::string word;
    words >> word;
    const std::optional<double> share = parse_number<double>(word);
    if (!(share >= 0.0 && share <= 1.0)) return std::nullopt;
    colour = colour << 8U | std::lround(*share * 255);
  }
  return colour;
}

Channel imaris_channel(const hdf5::File& file, Index channel) {
  const std::string group = fmt::format("/DataSetInfo/Channel {}", channel);
  // Some settings are a channel's in one version, and the image's in another.
  const auto text = [&](const char* key) {
    const std::string own = imaris_text(file, group, key);
    return own.empty() ? imaris_text(file, kImarisImage, key) : own;
  };
  const auto number = [&](const char* key) {
    const std::string stated = text(key);
    return parse_positive(stated.substr(0, stated.find_first_of("nx")));  // "520 nm", "63x"
  };
  const std::string name = imaris_text(file, group, "Name");
  const std::string method = text("MicroscopeMode");
  const Modality modality = modality_of(method);
  return {.name = name == "(name not specified)" ? "" : name,
          .colour = imaris_colour(text("Color")),
          .modality = modality,
          .method = modality == Modality::unknown ? "" : method,
          .na = number("NumericalAperture"),
          .index = number("RefractionIndexImmersion"),
          .magnification = number("LensPower"),
          .emission = number("LSMEmissionWavelength"),
          .excitation = number("LSMExcitationWavelength")};
}

/// From dates like "2024-05-01 10:00:30.250", which count from TimePoint1.
std::optional<double> imaris_interval(const hdf5::File& file, Index frames) {
  std::vector<double> times;
  std::time_t first = 0;
  for (Index frame = 1; frame <= frames; ++frame) {
    const std::string text =
        imaris_text(file, "/DataSetInfo/TimeInfo", "TimePoint" + std::to_string(frame));
    std::tm date{};
    const char* rest = ::strptime(text.c_str(), "%Y-%m-%d %H:%M:", &date);
    const auto seconds = rest == nullptr ? std::nullopt : parse_number<double>(rest);
    if (!seconds || !std::isfinite(*seconds)) return std::nullopt;
    if (frame == 1) first = ::timegm(&date);
    times.push_back(std::difftime(::timegm(&date), first) + *seconds);
  }
  return measured_interval(times);
}

}  // namespace

std::optional<OpenedInput> open_imaris(const Hdf5FilePointer& file, const std::string& member) {
  if (!file->has(kImarisFullSize)) return std::nullopt;
  std::vector<std::string> paths;
  Index channels = 1;
  if (member.empty()) {
    const auto times = numbered_links(*file, kImarisFullSize, "TimePoint ");
    if (times.empty()) return std::nullopt;
    const std::string first = fmt::format("{}/{}", kImarisFullSize, times.begin()->second);
    channels = std::ssize(numbered_links(*file, first, "Channel "));
    for (Index volume = 0; volume < std::ssize(times) * channels; ++volume) {
      paths.push_back(fmt::format("{}/TimePoint {}/Channel {}/Data", kImarisFullSize,
                                  times.begin()->first + volume / channels, volume % channels));
      if (!file->has(paths.back())) break;  // It is reported when they are joined.
    }
  } else {
    paths = {member.starts_with('/') ? member : "/" + member};
    if (!paths[0].starts_with("/DataSet/") || !member.ends_with("/Data")) return std::nullopt;
  }
  OpenedInput opened = join_hdf5_stacks(file, paths, channels, drop_imaris_padding);
  DatasetInfo& info = opened.info;
  info.format = "imaris";
  info.voxel_size = {imaris_voxel_side(*file, "2", info.size_of('Z')),
                     imaris_voxel_side(*file, "1", info.size_of('Y')),
                     imaris_voxel_side(*file, "0", info.size_of('X'))};
  info.position = {imaris_coordinate(*file, "2", info.voxel_size.z),
                   imaris_coordinate(*file, "1", info.voxel_size.y),
                   imaris_coordinate(*file, "0", info.voxel_size.x)};
  info.frame_interval = imaris_interval(*file, info.size_of('T'));
  for (Index channel = 0; member.empty() && channel < channels; ++channel) {
    info.channels.push_back(imaris_channel(*file, channel));
  }
  return opened;
}

}  // namespace rldecon::io
