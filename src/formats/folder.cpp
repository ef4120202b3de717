#include "src/formats/folder.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"
#include "src/formats/vendor_files.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io {
namespace {

bool has_image_extension(const std::filesystem::path& path) {
  static constexpr std::array<std::string_view, 15> kExtensions{
      ".tif",  ".tiff", ".btf", ".tf2", ".tf8", ".stk", ".lsm", ".h5",
      ".hdf5", ".hdf",  ".he5", ".npy", ".mat", ".png", ".ims"};
  return std::ranges::find(kExtensions, lower_case_extension(path)) != kExtensions.end();
}

bool is_named_png(const std::filesystem::path& path) {
  return lower_case_extension(path) == ".png";
}

std::vector<std::filesystem::path> images_within(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      // A broken link stays in the list, to be reported rather than silently left out.
      std::error_code ignored;
      if (entry.path().filename().native().starts_with('.')) continue;
      if (entry.is_directory(ignored) ? zarr::has_store_name(entry) && zarr::is_store(entry)
                                      : has_image_extension(entry) || has_vendor_name(entry)) {
        files.push_back(entry);
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(folder.string() + ": cannot list the folder: " + error.code().message());
  }
  return files;
}

class FolderReader final : public PlaneReader {
 public:
  explicit FolderReader(std::vector<std::filesystem::path> files)
      : files_(std::move(files)), open_(open_dataset(files_.front())), first_(open_->info()) {}

  [[nodiscard]] const DatasetInfo& first() const { return first_; }

  /// Opens a file in place of the last, so that a folder of any length takes one descriptor.
  const Dataset& file(std::size_t index) {
    if (index == open_index_) return *open_;
    std::shared_ptr<Dataset> next = open_dataset(files_[index]);
    const DatasetInfo& info = next->info();
    if (info.axes != first_.axes || info.type != first_.type) {
      const auto describe = [](const DatasetInfo& file_info) {
        return std::filesystem::path(file_info.name).filename().string() + " is " +
               to_string(file_info.type) + " " + file_info.describe_axes();
      };
      throw Malformed(
          "the files of a stack must be alike, but {} and {}; move the odd ones out of the folder",
          describe(first_), describe(info));
    }
    next->limit_buffers(limits_);
    open_ = std::move(next);
    open_index_ = index;
    return *open_;
  }

  void read(Index plane, Window window, const Samples& samples) override {
    const Index planes_in_file = first_.plane_count();
    file(plane / planes_in_file).read(plane % planes_in_file, window, samples);
  }
  bool is_stored(Index plane, Window window) override {
    const Index planes_in_file = first_.plane_count();
    return file(plane / planes_in_file).is_stored(plane % planes_in_file, window);
  }
  std::size_t limit_buffers(ReadLimits limits) override {
    return open_->limit_buffers(limits_ = limits);
  }

 private:
  std::vector<std::filesystem::path> files_;
  std::shared_ptr<Dataset> open_;
  std::size_t open_index_ = 0;
  ReadLimits limits_;
  DatasetInfo first_;
};

}  // namespace

std::string lower_case_extension(const std::filesystem::path& path) {
  return lower_case(path.extension().native());
}

bool is_plain_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) && !zarr::is_store(path);
}

std::vector<std::filesystem::path> list_images(const std::filesystem::path& folder,
                                               const FileTest& is_left_out) {
  std::vector<std::filesystem::path> files = images_within(folder);
  // Version 2 of NDTiff keeps a set one level down.
  std::error_code ignored;
  if (files.empty() && std::filesystem::exists(folder / "Full resolution/NDTiff.index", ignored)) {
    files = images_within(folder / "Full resolution");
  }
  if (files.empty()) {
    throw InputError(
        folder.string() +
        ": the folder holds no TIFF, PNG, HDF5, .npy, .mat or vendor's file, and no Zarr store");
  }
  if (is_left_out) std::erase_if(files, is_left_out);
  const Index pictures = std::ranges::count_if(files, is_named_png);
  for (const auto is_of_kind : {has_vendor_name, zarr::has_store_name}) {
    const Index count = std::ranges::count_if(files, is_of_kind);
    if (count + pictures < std::ssize(files) || pictures > count) std::erase_if(files, is_of_kind);
  }
  if (!std::ranges::all_of(files, is_named_png)) std::erase_if(files, is_named_png);
  sort_by_name(files);
  return files;
}

std::optional<std::string> skipped_files_note(const std::filesystem::path& folder,
                                              const std::vector<std::filesystem::path>& listed) {
  const std::vector<std::filesystem::path> all = images_within(folder);
  const auto original = std::ranges::find_if(all, has_vendor_name);
  if (original != all.end() && std::ranges::none_of(listed, has_vendor_name)) {
    return fmt::format(
        "leaving out its {0} files, since it holds other images; --pattern '*{0}' picks them",
        original->extension().string());
  }
  const Index skipped = std::ranges::count_if(all, is_named_png);
  if (skipped <= std::ssize(listed) || std::ranges::any_of(listed, is_named_png))
    return std::nullopt;
  return "taking its " + std::to_string(skipped) +
         " PNG files for previews; if they are the data, move the other images out of the folder";
}

OpenedInput open_files(const std::vector<std::filesystem::path>& files) {
  if (files.empty()) throw Malformed("there is no file to read");
  auto reader = std::make_unique<FolderReader>(files);
  DatasetInfo info = reader->first();
  info.images.clear();  // A folder takes no colon.
  for (std::string& note : info.notes) note.erase(0, info.name.size() + 2);
  const auto in_set = [&](const std::filesystem::path& file) {
    return std::ranges::find(info.files, file) != info.files.end();
  };
  if (info.files.size() > 1 && std::ranges::all_of(files, in_set)) {
    return {std::move(info), std::move(reader)};
  }

  // A note is given once, for the first file that has it.
  std::set<std::string> told(info.notes.begin(), info.notes.end());
  for (std::size_t i = 1; i < files.size(); ++i) {
    const DatasetInfo& other = reader->file(i).info();
    for (const std::string& line : other.notes) {
      const std::string note = line.substr(other.name.size() + 2);
      if (told.insert(note).second)
        info.notes.push_back(files[i].filename().string() + ": " + note);
    }
  }
  info.format = "folder";
  info.axes.insert(info.axes.begin(), {'I', std::ssize(files)});
  info.colours_may_be_planes = false;
  info.stated_axes.clear();
  info.provenance.reset();
  info.files = files;
  std::vector<std::filesystem::path> sorted = files;
  sort_by_name(sorted);
  info.notes.push_back(fmt::format("reading {} files in {}, from {} to {}", files.size(),
                                   sorted == files ? "natural order" : "the order given",
                                   files.front().filename().string(),
                                   files.back().filename().string()));
  if (const auto doubt = name_order_note(files); doubt && sorted == files)
    info.notes.push_back(*doubt);
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
