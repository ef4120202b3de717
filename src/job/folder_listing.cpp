#include "src/job/folder_listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "src/formats/dataset.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::job {
namespace {

/// The part of a name that microscopes give the channel, such as "_ch01", "-C2" or "_w1", or
/// nothing.
std::string channel_mark(const std::string& name) {
  constexpr const char* kDigits = "0123456789";
  const std::string lower = io::lower_case(name);
  for (std::size_t start = 0; start < name.size(); ++start) {
    if (std::string_view("_- .").find(name[start]) == std::string_view::npos) continue;
    for (const std::string_view word : {"channel", "ch", "c", "w"}) {
      const std::size_t digits = start + 1 + word.size();
      const std::size_t end = lower.find_first_not_of(kDigits, digits);
      if (lower.compare(start + 1, word.size(), word) == 0 && end != std::string::npos &&
          end > digits) {
        return name.substr(start, end - start + 1);
      }
    }
  }
  return {};
}

/// The files of `simulate` have a record too. It names no PSF, which tells them from results.
bool is_result(const std::optional<io::Provenance>& record) {
  return record && io::parse_json_object(record->parameters).contains("psf");
}

}  // namespace

void warn_of_channels(const std::string& folder, const FolderListing& listing, Monitor& monitor) {
  std::map<std::string, Index> marks;
  for (const std::filesystem::path& file : listing.files) ++marks[channel_mark(file.filename())];
  marks.erase("");
  // Where each file has a mark of its own, it is more likely a counter, unless they are very few.
  constexpr std::size_t kMostChannels = 8;
  if (marks.size() < 2 || marks.size() > kMostChannels || marks.size() == listing.files.size())
    return;
  monitor.warn(folder + ": its files seem to be of several channels, and are all taken as one " +
               "series. Pick one with --pattern, as in --pattern '*" + marks.begin()->first +
               "*'.");
}

FolderListing list_folder(const std::string& folder, const std::string& pattern,
                          const output::FileSet& others, Monitor& monitor) {
  std::vector<std::filesystem::path> results;
  std::set<std::filesystem::path> stacks;
  const auto is_left_out = [&](const std::filesystem::path& file) {
    monitor.poll();
    if (!pattern.empty() && fnmatch(pattern.c_str(), file.filename().c_str(), 0) != 0) return true;
    if (others.contains(file)) {
      monitor.note(file.string() + " is another file of this run, so it is not taken as a frame");
      return true;
    }
    try {
      if (spectrum_file::is_spectrum_file(file)) return true;
      // A store is there while it is still being written, and cannot be opened until it is whole.
      if (io::zarr::is_store(file) && is_result(io::read_provenance(file))) {
        stacks.insert(file);
      } else {
        const io::DatasetInfo info = io::open_dataset(file)->info();
        if (info.plane_count() > 1) stacks.insert(file);
        if (!is_result(info.provenance)) return false;
      }
      results.push_back(file);
      return true;
    } catch (const InputError&) {
      return false;  // It is reported when it is opened as a frame, or as a plane of the stack.
    }
  };
  std::vector<std::filesystem::path> files = io::list_images(folder, is_left_out);
  io::sort_by_name(results);
  // If a folder holds only results and a preview, the user must mean the results as input.
  const bool only_preview = files.size() == 1 && io::lower_case_extension(files[0]) == ".png";
  if (!results.empty() && (files.empty() || only_preview)) files = std::exchange(results, {});
  if (files.empty()) {
    throw InputError(folder + ": none of its files is a frame" +
                     (pattern.empty() ? "" : " whose name matches --pattern '" + pattern + "'"));
  }
  if (!results.empty()) {
    std::vector<std::string> names;
    names.reserve(results.size());
    for (const std::filesystem::path& file : results) names.push_back(file.filename());
    monitor.note(folder + ": an earlier result is not taken as a frame: " + io::list_some(names));
  }
  if (const auto note = io::skipped_files_note(folder, files); note && pattern.empty()) {
    monitor.note(folder + ": " + *note);
  }
  const bool are_single_planes =
      std::ranges::none_of(files, [&](const auto& file) { return stacks.contains(file); });
  return {std::move(files), are_single_planes};
}

}  // namespace rldecon::job
