#include "src/job/label_input.hpp"

#include <algorithm>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::job {
namespace {

/// Goes by the file's name and first bytes, since loading a pickle would run its code.
void refuse_unexported(const std::filesystem::path& path) {
  const io::File file = io::File::open(path);
  const std::string start = file.read_text(0, std::min<std::uint64_t>(file.size(), 4096));
  const std::string name = io::lower_case(path.filename().native());
  const auto has = [&](const char* text) { return start.find(text) != std::string::npos; };
  if (start.starts_with("Iout") || (start.starts_with("PK") && has(".roi"))) {
    throw io::Malformed(
        "ImageJ's ROIs are outlines, not a label image. In Fiji, make a black 16-bit image of the "
        "output's size, fill each ROI with its own number (Process > Math > Set), and save it as "
        "a TIFF.");
  }
  if (!start.starts_with('\x80') && !(start.starts_with("\x93NUMPY") && has("'|O'"))) return;
  const std::string pickle = "it is a pickle, which could run code and is never loaded. ";
  if (name.starts_with("stat") || has("ypix")) {
    throw io::Malformed(
        pickle +
        "Paint suite2p's cells into an image of zeros, with labels[cell['ypix'], cell['xpix']] = "
        "n + 1 for each n, cell in enumerate(stat), and export that with np.save.");
  }
  if (name.ends_with("_seg.npy") || has("masks") || has("outlines")) {
    throw io::Malformed(
        pickle +
        "Export Cellpose's masks as a TIFF or PNG (File > Save masks, or --save_tif), or with "
        "np.save('labels.npy', np.load(FILE, allow_pickle=True).item()['masks']).");
  }
  throw io::Malformed(pickle + "Export just the array of masks, with np.save or as a TIFF.");
}

std::string label_image_in(const std::filesystem::path& store, const Job& job) {
  const std::vector<std::filesystem::path> found = io::zarr::label_images(store);
  if (found.size() > 1) {
    throw io::Malformed(
        "it has several label images; name one of " +
        io::list_some(found, [](const std::filesystem::path& path) { return path.string(); }));
  }
  const auto is_found = [&](const std::string& image) {
    std::error_code ignored;
    return std::filesystem::equivalent(found.front(), image, ignored);
  };
  if (found.empty() || std::ranges::any_of(job.images, is_found))
    throw io::Malformed("it has no label image in a group 'labels', only intensities");
  return found.front();
}

}  // namespace

std::shared_ptr<io::Dataset> open_labels(const std::string& name, const Job& job,
                                         Monitor& monitor) {
  if (job.arrays.contains(name)) return job.arrays.at(name);
  return io::naming_errors(name, [&] {
    const io::InputPath input = io::split_input(name);
    if (std::error_code ignored; std::filesystem::is_regular_file(input.file, ignored))
      refuse_unexported(input.file);
    if (!io::zarr::is_store(input.file)) return open_input(name, job, monitor);
    const bool is_whole = input.member.empty() || input.member == "filled";
    auto labels =
        io::open_dataset(label_image_in(is_whole ? input.file : input.file / input.member, job));
    if (const auto& images = labels->info().images; !images.empty())
      throw io::Malformed("it holds several images; name one, as in " +
                          (input.file / images[0]).string());
    return labels;
  });
}

}  // namespace rldecon::job
