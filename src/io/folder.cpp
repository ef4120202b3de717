#include "src/io/folder.hpp"

#include <algorithm>
#include <array>

#include "src/io/limits.hpp"
#include "src/io/plane_reader.hpp"
#include "src/io/text.hpp"

namespace rldecon::io {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Removes and returns the first character of `text`, or its first number without leading zeros.
std::string_view take_token(std::string_view& text) {
  const std::size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  std::string_view token = text.substr(0, std::max<std::size_t>(digits, 1));
  text.remove_prefix(token.size());
  while (token.size() > 1 && token.front() == '0') token.remove_prefix(1);
  return token;
}

bool has_image_extension(const std::filesystem::path& path) {
  static constexpr std::array<std::string_view, 14> kExtensions{
      ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".stk", ".lsm",
      ".h5",  ".hdf5", ".hdf", ".he5", ".npy", ".mat", ".ims"};
  return std::ranges::find(kExtensions, lower_case_extension(path)) != kExtensions.end();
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
      throw Malformed("the files of a stack must be alike, but " + describe(first_) + " and " +
                      describe(info) + "; move the odd ones out of the folder");
    }
    next->limit_buffers(limit_);
    open_ = std::move(next);
    open_index_ = index;
    return *open_;
  }

  void read(Index plane, Window window, const Samples& samples) override {
    const Index planes_in_file = first_.plane_count();
    const Dataset& dataset = file(plane / planes_in_file);
    samples.visit([&](auto span) { dataset.read(plane % planes_in_file, window, span); });
  }
  std::size_t limit_buffers(std::size_t bytes) override {
    return open_->limit_buffers(limit_ = bytes);
  }

 private:
  std::vector<std::filesystem::path> files_;
  std::shared_ptr<Dataset> open_;
  std::size_t open_index_ = 0;
  std::size_t limit_ = SIZE_MAX;
  DatasetInfo first_;
};

}  // namespace

bool natural_less(std::string_view left, std::string_view right) {
  const std::string lower_left = lower_case(left);
  const std::string lower_right = lower_case(right);
  std::string_view rest_left = lower_left;
  std::string_view rest_right = lower_right;
  while (!rest_left.empty() && !rest_right.empty()) {
    const std::string_view a = take_token(rest_left);
    const std::string_view b = take_token(rest_right);
    if (is_digit(a.front()) && is_digit(b.front()) && a.size() != b.size()) {
      return a.size() < b.size();
    }
    if (a != b) return a < b;
  }
  return rest_left.empty() && rest_right.empty() ? left < right : rest_left.empty();
}

std::string lower_case_extension(const std::filesystem::path& path) {
  return lower_case(path.extension().native());
}

std::vector<std::filesystem::path> list_images(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      // A broken link stays in the list, to be reported rather than silently left out.
      std::error_code ignored;
      if (!entry.path().filename().native().starts_with('.') && has_image_extension(entry) &&
          !entry.is_directory(ignored)) {
        files.push_back(entry);
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(folder.string() + ": cannot list the folder: " + error.code().message());
  }
  if (files.empty()) {
    throw InputError(folder.string() + ": the folder holds no TIFF, HDF5, .npy or .mat file");
  }
  std::ranges::sort(files, natural_less, &std::filesystem::path::native);
  return files;
}

OpenedInput open_folder(const std::filesystem::path& folder) {
  const std::vector<std::filesystem::path> files = list_images(folder);
  auto reader = std::make_unique<FolderReader>(files);
  DatasetInfo info = reader->first();
  // The note on the first file stands for all.
  for (std::string& note : info.notes) note.erase(0, info.name.size() + 2);
  const auto in_set = [&](const std::filesystem::path& file) {
    return std::ranges::find(info.files, file) != info.files.end();
  };
  if (info.files.size() > 1 && std::ranges::all_of(files, in_set)) {
    return {std::move(info), std::make_unique<FolderReader>(std::vector{files.front()})};
  }

  for (std::size_t i = 1; i < files.size(); ++i) reader->file(i);
  info.format = "folder";
  info.axes.insert(info.axes.begin(), {'I', std::ssize(files)});
  info.colours_may_be_planes = false;
  info.stated_axes.clear();
  info.provenance.reset();
  info.files = files;
  info.notes.push_back("reading " + std::to_string(files.size()) +
                       " files in natural order, from " + files.front().filename().string() +
                       " to " + files.back().filename().string());
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
