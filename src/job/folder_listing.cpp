#include "src/job/folder_listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "src/io/dataset.hpp"
#include "src/io/folder.hpp"
#include "src/io/json.hpp"
#include "src/io/text.hpp"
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
                          const FileSet& others, Monitor& monitor) {
  FolderListing data;
  FolderListing results;
  for (const std::filesystem::path& file : io::list_images(folder)) {
    monitor.poll();
    if (!pattern.empty() && fnmatch(pattern.c_str(), file.filename().c_str(), 0) != 0) continue;
    if (others.contains(file)) {
      monitor.note(file.string() +
                   " is another file of this run, so it is not taken as a frame or a plane");
      continue;
    }
    io::DatasetInfo info;
    try {
      if (spectrum_file::is_spectrum_file(file)) continue;
      info = io::open_dataset(file)->info();
    } catch (const InputError&) {
      // It is reported when it is opened as a frame, or as a plane of the stack.
    }
    // What `simulate` writes has a record too, but no PSF in it.
    const bool is_result =
        info.provenance && io::parse_json_object(info.provenance->parameters).contains("psf");
    FolderListing& own = is_result ? results : data;
    own.files.push_back(file);
    own.are_single_planes = own.are_single_planes && info.plane_count() == 1;
  }
  // A folder of nothing but results can only have been meant.
  if (data.files.empty()) std::swap(data, results);
  if (data.files.empty()) {
    throw InputError(folder + ": none of its files is a frame" +
                     (pattern.empty() ? "" : " whose name matches --pattern '" + pattern + "'"));
  }
  if (!results.files.empty()) {
    std::vector<std::string> names;
    for (const std::filesystem::path& file : results.files) names.push_back(file.filename());
    monitor.note(folder + ": an earlier result is not taken as a frame: " + io::list_some(names));
  }
  // How signs and points in names are read depends on which names there are.
  io::sort_by_name(data.files);
  return data;
}

}  // namespace rldecon::job
