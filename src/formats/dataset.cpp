#include "src/formats/dataset.hpp"

#include <algorithm>

#include "src/base/team.hpp"
#include "src/formats/channel.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/hdf5/library.hpp"
#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"
#include "src/formats/vendor_files.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io {
namespace {

bool is_outer(const Axis& axis) { return axis.name != 'Y' && axis.name != 'X'; }

std::pair<Index, Index> rank_of(Slot slot) { return {slot.frame, slot.channel}; }

/// By content, since extensions are often wrong or absent.
OpenedInput open_by_content(const InputPath& input) {
  if (zarr::is_store(input.file)) return open_zarr(input);
  if (std::error_code ignored;
      input.file.native().find("://") != std::string::npos && !exists(input.file, ignored)) {
    throw Malformed("only local files and stores are read; copy it to this machine first");
  }
  const File file = File::open(input.file);
  if (file.size() == 0) throw Malformed("the file is empty");
  const std::string start = file.read_text(0, std::min<std::uint64_t>(file.size(), 8));
  if (start.starts_with("II") || start.starts_with("MM")) return open_tiff(input);
  if (start.starts_with("\x93NUMPY")) return open_npy(input);
  if (start.starts_with("\x89PNG")) return open_png(input);
  if (start.starts_with("MATLAB")) return open_mat(input);
  if (hdf5::is_hdf5(input.file)) return open_hdf5(input);
  if (lower_case_extension(input.file) == ".xml") return open_bigdataviewer_xml(input);
  if (lower_case_extension(input.file) == ".partial") {
    throw Malformed("this recording is unfinished; run its command again with --resume");
  }
  if (has_vendor_name(input.file)) return open_vendor_file(input);
  if (start.starts_with("PK")) {
    throw Malformed(
        "it is a zip archive; unzip it first, and name the file or the Zarr store's folder");
  }
  throw Malformed(
      "not a TIFF, PNG, HDF5, .npy or MATLAB (v5 or v7.3) file; convert it to one of these");
}

/// Keeps the letters that a file states only if they move Y or X, and can be followed.
void vet_stated_axes(DatasetInfo& info) {
  std::string stated = upper_case(std::exchange(info.stated_axes, {}));
  const std::string names = info.axis_names();
  if (stated.size() != names.size() || std::ranges::count(stated, 'Y') != 1 ||
      std::ranges::count(stated, 'X') != 1 || stated.find("YX") == names.find("YX")) {
    return;
  }
  std::ranges::replace(stated, 'S', 'C');
  const bool usable = stated.find_first_not_of("TCZYX") == std::string::npos;
  info.notes.push_back(info.name + ": it is stored as " + info.describe_axes() + " but labelled " +
                       excerpt(stated) + (usable ? ", which a run follows" : ", which is ignored"));
  if (usable) info.stated_axes = stated;
}

std::shared_ptr<Dataset> named_dataset(const std::string& name, OpenedInput opened) {
  DatasetInfo& info = opened.info;
  info.name = name;
  fill_in_from_record(info);
  if (info.provenance && !info.provenance->missing.empty()) {
    info.notes.push_back(fmt::format(
        "{} of its volumes were never computed and hold {}", info.provenance->missing.size(),
        info.type.kind == SampleType::Kind::floating ? "NaN" : "zeros"));
  }
  for (std::string& note : info.notes) note.insert(0, name + ": ");
  return std::make_shared<Dataset>(std::move(info), std::move(opened.reader));
}

}  // namespace

int ReadLimits::useful_threads() const { return std::min(8, Team(threads).threads()); }

Channel DatasetInfo::channel(Index number) const {
  if (channels.size() == 1) return channels.front();
  return number < std::ssize(channels) ? channels[number] : Channel{};
}

std::string DatasetInfo::axis_names() const {
  std::string names;
  for (const Axis& axis : axes) names += axis.name;
  return names;
}

std::string DatasetInfo::describe_axes() const {
  std::string sizes;
  for (const Axis& axis : axes) sizes += (sizes.empty() ? "" : ", ") + std::to_string(axis.size);
  return "[" + sizes + "] (" + axis_names() + ")";
}

Index DatasetInfo::size_of(char axis_name) const {
  const auto axis = std::ranges::find(axes, axis_name, &Axis::name);
  return axis == axes.end() ? 1 : axis->size;
}

Index DatasetInfo::plane_count() const {
  return count_planes(axes, [](const Axis& axis) { return is_outer(axis) ? axis.size : 1; });
}

Dataset::Dataset(DatasetInfo info, std::unique_ptr<PlaneReader> reader)
    : info_(std::move(info)), reader_(std::move(reader)) {
  std::erase_if(info_.axes, [](const Axis& axis) { return axis.size == 1 && is_outer(axis); });
  vet_stated_axes(info_);
  for (Channel& channel : info_.channels) channel = completed(channel);
  if (info_.provenance) std::ranges::sort(info_.provenance->missing, {}, rank_of);
  naming_errors(info_.name, [&] {
    check_plane_size(info_.size_of('Y'), info_.size_of('X'));
    return info_.plane_count();
  });
}

Dataset::~Dataset() = default;

std::size_t Dataset::limit_buffers(ReadLimits limits) const {
  const std::lock_guard lock(turn_);
  return naming_errors(info_.name, [&] { return reader_->limit_buffers(limits); });
}

void Dataset::read(Index plane, Window window, const Samples& samples) const {
  const Window whole = whole_plane();
  const Index room = samples.visit([](auto span) { return std::ssize(span); });
  if (std::min({plane, window.top, window.left}) < 0 || std::min(window.height, window.width) < 1 ||
      plane >= info_.plane_count() || window.height > whole.height - window.top ||
      window.width > whole.width - window.left || room != window.height * window.width) {
    throw InputError(info_.name + ": a read lies outside " + info_.describe_axes());
  }
  const std::lock_guard lock(turn_);
  naming_errors(info_.name, [&] { reader_->read(plane, window, samples); });
}

bool Dataset::is_stored(Index plane, Window window) const {
  if (info_.is_filled) return true;
  if (info_.provenance) {
    Slot slot;
    Index stride = info_.plane_count();
    for (const Axis& axis : info_.axes) {
      if (is_outer(axis)) stride /= axis.size;
      if (axis.name == 'T') slot.frame = plane / stride % axis.size;
      if (axis.name == 'C') slot.channel = plane / stride % axis.size;
    }
    if (std::ranges::binary_search(info_.provenance->missing, rank_of(slot), {}, rank_of))
      return false;
  }
  const std::lock_guard lock(turn_);
  return naming_errors(info_.name, [&] { return reader_->is_stored(plane, window); });
}

InputPath split_input(const std::string& input) {
  std::error_code ignored;
  if (std::filesystem::exists(input, ignored)) return {input, {}};
  for (auto colon = input.find(':'); colon != std::string::npos;
       colon = input.find(':', colon + 1)) {
    if (std::filesystem::is_regular_file(input.substr(0, colon), ignored) ||
        zarr::is_store(input.substr(0, colon))) {
      return {input.substr(0, colon), input.substr(colon + 1)};
    }
  }
  return {input, {}};
}

std::string without_folders(const std::string& input) {
  const auto [file, member] = split_input(input);
  const std::string name = (file.has_filename() ? file : file.parent_path()).filename();
  return member.empty() ? name : name + ":" + member;
}

std::shared_ptr<Dataset> open_dataset(const std::string& input) {
  InputPath path = split_input(input);
  constexpr std::string_view kFilled = ":filled";
  const bool is_filled = !path.member.empty() && input.ends_with(kFilled);
  if (is_filled) path = split_input(input.substr(0, input.size() - kFilled.size()));
  if (is_plain_folder(path.file)) {
    const std::vector<std::filesystem::path> files = list_images(path.file);
    OpenedInput stack = naming_errors(input, [&] { return open_files(files); });
    if (const auto note = skipped_files_note(path.file, files)) stack.info.notes.push_back(*note);
    return named_dataset(input, std::move(stack));
  }
  OpenedInput opened = naming_errors(input, [&] { return open_by_content(path); });
  opened.info.is_filled = is_filled;
  if (opened.info.files.empty()) opened.info.files = {path.file};
  return named_dataset(input, std::move(opened));
}

std::shared_ptr<Dataset> open_planes(const std::string& name,
                                     const std::vector<std::filesystem::path>& files) {
  return named_dataset(name, naming_errors(name, [&] { return open_files(files); }));
}

}  // namespace rldecon::io
