#include <algorithm>
#include <map>

#include "src/formats/text.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

/// A file of the same set. Its name comes from a header, so it may not lead out of the folder.
std::filesystem::path companion_path(const Source& source, const std::string& name) {
  const std::filesystem::path relative = std::filesystem::path(name).lexically_normal();
  const bool leaves = relative.empty() || relative.is_absolute() || *relative.begin() == "..";
  std::filesystem::path path =
      source.path.parent_path() / (leaves ? relative.filename() : relative);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    throw Malformed(
        "it is part of an OME-TIFF set, but {} is not beside it; bring the files together, or read "
        "this one's pages as {}:pages",
        excerpt(name), source.path.string());
  }
  return path;
}

/// The description that a file with only pixels points to: an XML file, or another TIFF's.
OmeDocument read_companion(const Source& source, const OmeDocument& own) {
  const std::filesystem::path path = companion_path(source, own.metadata_file);
  const File file = File::open(path);
  const std::string start = file.read_text(0, 2);
  std::string text;
  if (start == "II" || start == "MM") {
    const TiffFile tiff(path);
    text = tiff.text(tiff.directory(tiff.first_directory()), Tag::description);
  } else if (file.size() <= kMaxDescriptionBytes) {
    text = file.read_text(0, file.size());
  }
  OmeDocument document = parse_ome_xml(text).value_or(OmeDocument{});
  for (OmeImage& image : document.images) {
    for (OmeRun& run : image.runs) {
      if (run.file_name.empty()) run.file_name = own.metadata_file;
    }
  }
  document.uuid = own.uuid;
  return document;
}

/// Blanks the file name of every run that lies in the source itself, which may have been renamed.
void mark_own_runs(const Source& source, OmeDocument& document) {
  std::vector<OmeRun*> runs;
  for (OmeImage& image : document.images) {
    for (OmeRun& run : image.runs) runs.push_back(&run);
  }
  const auto has_own_uuid = [&](const OmeRun* run) {
    return !run->uuid.empty() && run->uuid == document.uuid;
  };
  const bool by_uuid = std::ranges::any_of(runs, has_own_uuid);
  const bool one_file = std::ranges::all_of(
      runs, [&](const OmeRun* run) { return run->file_name == runs.front()->file_name; });
  const std::string own_name = source.path.filename();
  for (OmeRun* run : runs) {
    if (one_file || (by_uuid ? has_own_uuid(run) : run->file_name == own_name))
      run->file_name.clear();
  }
}

bool has_own_pages(const OmeImage& image) {
  return std::ranges::any_of(image.runs, &std::string::empty, &OmeRun::file_name);
}

/// The one that was asked for, or else the first with a plane in the file that was named.
Index choose_image(const Source& source, const std::vector<OmeImage>& images) {
  check_image_number(source, std::ssize(images));
  if (source.image) return *source.image;
  for (Index i = 0; i < std::ssize(images); ++i) {
    if (has_own_pages(images[i])) return i;
  }
  return 0;
}

/// Finds a page for each plane of `image`, opening each of its files once.
void gather_pages(const Source& source, OmeImage& image, Series& series) {
  struct Part {
    std::size_t file = 0;
    std::vector<PageSummary> pages;
  };
  std::map<std::string, Part> parts;
  Index pages_seen = 0;
  const auto open_part = [&](const std::string& name) -> const Part& {
    if (const auto open = parts.find(name); open != parts.end()) return open->second;
    const std::filesystem::path path = name.empty() ? source.path : companion_path(source, name);
    const auto list = [&] { return list_pages(TiffFile(path)); };
    Part part{series.info.files.size(), name.empty() ? source.pages : naming_errors(path, list)};
    series.info.files.push_back(path);
    pages_seen += std::ssize(part.pages);
    return parts[name] = std::move(part);
  };
  const auto refuse = [&](const std::string& problem) {
    refuse_description(source, "its OME description " + problem);
  };

  const Index planes = series.info.plane_count();
  if (image.runs.empty()) image.runs.emplace_back();
  std::ranges::stable_sort(image.runs, {}, &OmeRun::first_plane);
  std::map<Index, PageAddress> placed;
  // Planes that the description leaves out were never recorded. Any others may have been lost.
  bool may_be_cut = false;
  for (const OmeRun& run : image.runs) {
    if (run.count == 0) continue;
    if (placed.contains(run.first_plane))
      refuse(fmt::format("has two pages for plane {}", run.first_plane));
    const Part& part = open_part(run.file_name);
    const Index available = std::max<Index>(0, std::ssize(part.pages) - run.first_page);
    const Index listed = std::min(run.count.value_or(planes), planes - run.first_plane);
    const Index count = std::min(listed, available);
    may_be_cut = may_be_cut || count < listed;
    if (std::ssize(placed) + count > pages_seen) refuse("claims more planes than there are pages");
    for (Index i = 0; i < count; ++i) {
      const PageSummary& page = part.pages[run.first_page + i];
      if (series.pages.empty()) series.kind = page.kind;
      if (page.auxiliary || page.kind != series.kind || page.kind.height != image.height ||
          page.kind.width != image.width) {
        refuse(fmt::format("claims planes of {} x {} of one type, but a page is {}", image.height,
                           image.width, page.auxiliary ? "a thumbnail" : to_string(page.kind)));
      }
      placed[run.first_plane + i] =
          series.pages.emplace_back(PageAddress{part.file, page.directory});
    }
  }
  if (may_be_cut) check_page_count(source, series);
  place_pages(placed, series.info.axis_names().find('T'), series);
}

}  // namespace

std::optional<Series> ome_series(const Source& source) {
  auto document = blaming_description(source, [&] { return parse_ome_xml(source.description); });
  if (!document) return std::nullopt;
  if (!document->metadata_file.empty()) document = read_companion(source, *document);
  if (document->images.empty()) refuse_description(source, "its OME description holds no image");
  mark_own_runs(source, *document);

  const Index chosen = choose_image(source, document->images);
  OmeImage& image = document->images[chosen];
  Series series{.info = image.info, .images = std::ssize(document->images)};
  if (series.images > 1 && !source.image) {
    // The images of the set's other files are theirs to list, or naming all files would repeat
    // them.
    for (Index i = 0; i < series.images; ++i) {
      if (has_own_pages(document->images[i])) series.info.images.push_back(std::to_string(i));
    }
    if (series.info.images.size() == 1) series.info.images.clear();
    series.info.notes.push_back(
        fmt::format("reading image {} of its {}, counted from 0; {}:N picks another", chosen,
                    series.images, source.path.string()));
  }
  // Without TiffData, pages count from the first, which can be right only for one image.
  if (image.runs.empty() && (chosen > 0 || std::ranges::any_of(document->images, has_own_pages)))
    throw Malformed("its OME description has no pages for image {}: it was never stored", chosen);
  gather_pages(source, image, series);
  return series;
}

}  // namespace rldecon::io::tiff
