#include <algorithm>
#include <cmath>
#include <ctime>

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
  return to_micrometres(std::abs(*high - *low) / static_cast<double>(count),
                        unit.empty() ? "um" : unit);
}

Channel imaris_optics(const hdf5::File& file, Index channel) {
  const auto number = [&](const std::string& group, const char* key) {
    const std::string text = imaris_text(file, group, key);
    return parse_positive(text.substr(0, text.find("nm")));
  };
  const std::string own = fmt::format("/DataSetInfo/Channel {}", channel);
  return {.na = number(kImarisImage, "NumericalAperture"),
          .emission = number(own, "LSMEmissionWavelength"),
          .excitation = number(own, "LSMExcitationWavelength")};
}

/// The median step between dates like "2024-05-01 10:00:30.250", which count from TimePoint1.
std::optional<double> imaris_interval(const hdf5::File& file, Index frames) {
  std::vector<double> steps;
  std::pair<std::time_t, double> last;
  for (Index frame = 1; frame <= frames; ++frame) {
    const std::string text =
        imaris_text(file, "/DataSetInfo/TimeInfo", "TimePoint" + std::to_string(frame));
    std::tm date{};
    const char* rest = ::strptime(text.c_str(), "%Y-%m-%d %H:%M:", &date);
    const auto seconds = rest == nullptr ? std::nullopt : parse_number<double>(rest);
    if (!seconds || !std::isfinite(*seconds)) return std::nullopt;
    const std::time_t minute = ::timegm(&date);
    const double step = std::difftime(minute, last.first) + *seconds - last.second;
    if (frame > 1) steps.push_back(std::round(step * 1e6) / 1e6);
    last = {minute, *seconds};
  }
  if (steps.empty()) return std::nullopt;
  std::ranges::sort(steps);
  return to_seconds(steps[(steps.size() - 1) / 2]);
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
  info.frame_interval = imaris_interval(*file, info.size_of('T'));
  for (Index channel = 0; member.empty() && channel < channels; ++channel) {
    info.channels.push_back(imaris_optics(*file, channel));
  }
  return opened;
}

}  // namespace rldecon::io
