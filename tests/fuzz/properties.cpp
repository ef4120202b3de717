#include "tests/fuzz/properties.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "src/formats/limits.hpp"
#include "src/formats/npy/header.hpp"
#include "src/formats/tiff/imagej_description.hpp"
#include "src/formats/tiff/ndtiff_index.hpp"
#include "src/formats/tiff/ome_xml.hpp"

namespace rldecon::fuzz {
namespace {

void hold(bool property, const char* what) {
  if (!property) throw std::logic_error(what);
}

/// Runs `check`, which may refuse its input with a short message of one line.
template <class Check>
bool unless_refused(const Check& check) {
  try {
    return check();
  } catch (const io::Malformed& error) {
    const std::string_view message = error.what();
    hold(message.size() < 300 && message.find('\n') == std::string_view::npos,
         "a refusal is one short line");
    return false;
  }
}

Index checked_planes(const std::vector<io::Axis>& axes) {
  std::string names;
  Index planes = 1;
  for (const io::Axis& axis : axes) {
    hold(axis.size >= 1 && axis.size <= io::kMaxPlanes / planes, "axes are within the limits");
    names += axis.name;
    planes *= axis.size;
  }
  hold(std::ranges::is_permutation(names, std::string_view("TCZ")),
       "there is one each of T, C and Z");
  return planes;
}

void check_length(std::optional<double> length) {
  hold(!length || (*length > 0 && std::isfinite(*length)),
       "a length or a time is positive and finite");
}

void check_provenance(const std::optional<io::Provenance>& provenance) {
  if (!provenance) return;
  const std::string text = to_json(*provenance);
  hold(text.find_first_of("=<>&\n") == std::string::npos, "a record fits any description");
  const std::optional<io::Provenance> again = io::parse_provenance(text);
  hold(again && to_json(*again) == text, "a record reads back as itself");
}

}  // namespace

bool check_imagej(std::string_view bytes) {
  return unless_refused([&] {
    const auto description = io::tiff::parse_imagej_description(bytes);
    if (!description) return false;
    checked_planes(description->axes);
    const Index images = description->images.value_or(1);
    hold(images >= 1 && images <= io::kMaxPlanes, "the number of images is within the limits");
    check_length(description->spacing);
    check_length(description->frame_interval);
    check_provenance(description->provenance);
    return true;
  });
}

bool check_ndtiff(std::string_view bytes) {
  return unless_refused([&] {
    std::vector<io::tiff::NdtiffPlace> places;
    if (const auto place = io::tiff::parse_ndtiff_page(bytes)) {
      places.push_back(*place);
    } else {
      for (const io::tiff::NdtiffEntry& entry : io::tiff::parse_ndtiff_index(bytes)) {
        hold(entry.file.find('/') == std::string::npos, "a file lies beside the index");
        places.push_back(entry.place);
      }
    }
    if (places.empty()) return false;
    const io::tiff::NdtiffLayout layout = io::tiff::arrange_ndtiff(places);
    std::size_t planes = 1;
    for (const io::Axis& axis : layout.axes) planes *= axis.size;
    std::set<std::size_t> images;
    for (const auto& entry : layout.images) images.insert(entry.second);
    hold(layout.images.rbegin()->first < static_cast<Index>(planes) &&
             images.size() == layout.images.size() && *images.rbegin() < places.size(),
         "each recorded plane has an image of its own");
    return true;
  });
}

bool check_npy(std::string_view bytes) {
  return unless_refused([&] {
    const io::NpyHeader header = io::parse_npy_header(bytes);
    hold(header.data_offset <= bytes.size(), "the samples start within the file");
    hold(header.type.bytes() >= 1 && header.type.bytes() <= 8, "the type is a machine's");
    hold(std::ranges::all_of(header.shape, [](Index size) { return size >= 0; }),
         "no size is negative");
    if (header.shape.size() > io::kMaxAxes) return true;
    const io::NpyHeader again = io::parse_npy_header(format_npy_header(header, 64));
    hold(again.type == header.type && again.order == header.order && again.shape == header.shape &&
             again.fortran_order == header.fortran_order && again.data_offset % 64 == 0,
         "a header reads back as itself");
    return true;
  });
}

bool check_ome(std::string_view bytes) {
  return unless_refused([&] {
    const auto document = io::tiff::parse_ome_xml(bytes);
    if (!document) return false;
    for (const io::tiff::OmeImage& image : document->images) {
      const Index planes = checked_planes(image.info.axes);
      hold(std::min(image.height, image.width) >= 0 &&
               std::max(image.height, image.width) <= io::kMaxSide,
           "sides are within the limits");
      for (const auto& length :
           {image.info.voxel_size.z, image.info.voxel_size.y, image.info.voxel_size.x})
        check_length(length);
      for (const io::tiff::OmeRun& run : image.runs) {
        hold(run.first_plane >= 0 && run.first_plane < planes, "a run starts within its image");
        hold(run.first_page >= 0 && run.count.value_or(0) >= 0, "a run is not negative");
      }
      check_length(image.info.frame_interval);
      check_provenance(image.info.provenance);
    }
    return true;
  });
}

}  // namespace rldecon::fuzz
