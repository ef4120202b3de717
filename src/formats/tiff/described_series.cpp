// The series that a short description in the first page lays out: ImageJ's and tifffile's.

#include <algorithm>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/imagej_description.hpp"
#include "src/formats/tiff/imagej_metadata.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

/// Removes the axes that lie within a page from the end of `axes`, and gives the letter of the
/// samples among them. Nothing if the shape does not end in the page's.
std::optional<char> drop_page_axes(std::vector<Axis>& axes, const PageKind& kind) {
  std::vector<Axis> within{{'X', kind.width}, {'Y', kind.height}};  // Fastest first
  within.insert(kind.planar ? within.end() : within.begin(), {'S', kind.samples});
  char sample_axis = 'S';
  for (const Axis& axis : within) {
    if (axis.size == 1) continue;
    if (axes.empty() || axes.back().size != axis.size) return std::nullopt;
    if (axis.name == 'S' &&
        std::string_view("TCZ").find(axes.back().name) != std::string_view::npos) {
      sample_axis = axes.back().name;
    }
    axes.pop_back();
  }
  return sample_axis;
}

VoxelSize imagej_pixel_size(const Source& source, const ImagejDescription& description) {
  constexpr std::uint64_t kCentimetres = 3;
  // For this one spelling, ImageJ believes a TIFF that counts its pixels in centimetres.
  if (description.x_unit == "um" &&
      source.file.integer(source.first, Tag::resolution_unit, 1) == kCentimetres) {
    return resolution_in(source, "um", 1e4);
  }
  return {.y = resolution_in(source, description.y_unit).y,
          .x = resolution_in(source, description.x_unit).x};
}

Position imagej_position(const Position& origin, const VoxelSize& voxel) {
  const auto place = [](std::optional<double> voxels, std::optional<double> size) {
    return voxels && size ? to_coordinate(0 - *voxels * *size) : std::nullopt;
  };
  return {place(origin.z, voxel.z), place(origin.y, voxel.y), place(origin.x, voxel.x)};
}

void add_imagej_voxel_size(const Source& source, const ImagejDescription& description,
                           DatasetInfo& info) {
  const VoxelSize size = imagej_pixel_size(source, description);
  if (size.x || size.y) info.voxel_size = size;
  info.voxel_size.z = description.spacing;
  // A step of 1 and no step are saved alike, but a real one is of the order of the pixel size.
  constexpr double kMostPixelsAStep = 5;
  if (const std::optional<double> implied = description.implied_spacing; implied && size.x) {
    if (std::max(*implied / *size.x, *size.x / *implied) <= kMostPixelsAStep) {
      info.voxel_size.z = implied;
    } else {
      info.notes.push_back(fmt::format(
          "taking ImageJ's depth of 1 for no calibration; if it is real, give --z-step {}",
          *implied));
    }
  }
}

}  // namespace

std::optional<Series> imagej_series(const Source& source) {
  const auto description =
      blaming_description(source, [&] { return parse_imagej_description(source.description); });
  if (!description) return std::nullopt;
  Series series = page_series(source, "imagej");
  DatasetInfo& info = series.info;
  info.provenance = description->provenance;
  add_imagej_voxel_size(source, *description, info);
  info.frame_interval = description->frame_interval;

  info.axes = description->axes;
  const Index samples = series.kind.samples;
  const Index images = description->images.value_or(0);
  // Bio-Formats declares the samples of a pixel as channels.
  if (samples > 1 && info.size_of('C') == samples &&
      (series.kind.planar || images != info.plane_count() ||
       std::ssize(series.pages) * samples == images)) {
    std::erase(info.axes, Axis{'C', samples});
  } else if (info.plane_count() == 1) {
    info.axes = {{'I', std::max(images, std::ssize(series.pages))}};
  } else if (images > info.plane_count()) {
    refuse_description(
        source, fmt::format("its ImageJ description claims {} images, but its axes make {}", images,
                            info.plane_count()));
  }
  extend_contiguously(source, info.plane_count(), series);
  check_page_count(source, series);
  // ImageJ drops the record from the description when it saves, so one that is there is true.
  if (info.provenance) return series;
  info.channels = imagej_channels(source, info);
  info.position = imagej_position(description->origin, info.voxel_size);
  return series;
}

std::optional<Series> tifffile_series(const Source& source) {
  if (!source.description.starts_with('{')) return std::nullopt;
  const nlohmann::json description = parse_json_object(source.description);
  const auto shape = description.find("shape");
  if (shape == description.end() || !shape->is_array() || shape->size() > kMaxAxes)
    return std::nullopt;
  const std::string labels = upper_case(json_member<std::string>(description, "axes", ""));

  Series series = page_series(source);
  DatasetInfo& info = series.info;
  info.axes.clear();
  for (std::size_t i = 0; i < shape->size(); ++i) {
    if (!(*shape)[i].is_number_integer()) return std::nullopt;
    if ((*shape)[i] == 1) continue;
    const char label = labels.size() == shape->size() ? labels[i] : 'Q';
    const bool known = std::string_view("TCZSRI").find(label) != std::string_view::npos;
    info.axes.push_back({known ? label : 'Q', (*shape)[i].get<Index>()});
    info.stated_axes += label;
  }
  // A program that crops or resamples may have carried a stale description along.
  const std::optional<char> sample_axis = drop_page_axes(info.axes, series.kind);
  if (!sample_axis) return std::nullopt;
  series.sample_axis = *sample_axis;

  const Index planes = info.plane_count();
  if (json_member(description, "truncated", false)) extend_contiguously(source, planes, series);
  // Arrays that were appended one by one each describe only themselves.
  const Index pages = std::ssize(series.pages);
  if (pages > planes && pages % planes == 0)
    info.axes.insert(info.axes.begin(), {'I', pages / planes});
  check_page_count(source, series);
  info.colours_may_be_planes = series.kind.planar && pages == 1 && labels.empty();
  return series;
}

}  // namespace rldecon::io::tiff
