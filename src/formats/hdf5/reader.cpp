// Opens an HDF5 file as one dataset, or as the stacks that a program has spread an image over.

#include <algorithm>
#include <sstream>

#include "src/formats/hdf5/layouts.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

/// The attribute of Fiji's HDF5 plugin and ilastik: z, y, x, or just y, x.
VoxelSize hdf5_voxel_size(const hdf5::File& file, hid_t dataset) {
  std::vector<double> sizes = file.number_attribute(dataset, "element_size_um");
  if (sizes.size() == 2) sizes.insert(sizes.begin(), 0);
  if (sizes.size() != 3) return {};
  return {to_micrometres(sizes[0]), to_micrometres(sizes[1]), to_micrometres(sizes[2])};
}

/// The paths of the datasets that hold numbers along two axes or more, by links of one `kind`.
std::vector<std::string> list_hdf5_images(const hdf5::File& file, H5L_type_t kind) {
  using Links = std::vector<std::pair<std::string, H5L_type_t>>;
  Links links;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                          void* list) -> herr_t {
    static_cast<Links*>(list)->emplace_back(std::string("/") + name, link->type);
    return 0;
  };
  file.check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &links));
  std::vector<std::string> paths;
  for (const auto& [path, type] : links) {
    if (type != kind) continue;
    const hdf5::Handle object = file.open_object(path);
    if (H5Iget_type(object) == H5I_DATASET && file.shape_of(object).size() >= 2 &&
        hdf5_sample_type(file, object)) {
      paths.push_back(path);
    }
  }
  return paths;
}

std::string choose_hdf5_dataset(const hdf5::File& file, const std::string& wanted) {
  if (!wanted.empty() && file.has(wanted) && H5Iget_type(file.open_object(wanted)) == H5I_DATASET) {
    return wanted;
  }
  std::vector<std::string> paths = list_hdf5_images(file, H5L_TYPE_HARD);
  if (paths.empty()) paths = list_hdf5_images(file, H5L_TYPE_EXTERNAL);
  if (paths.empty()) throw Malformed("the file holds no dataset of numbers with two axes or more");
  if (wanted.empty() && paths.size() == 1) return paths.front();
  throw Malformed((wanted.empty()
                       ? "the file holds several datasets: "
                       : "there is no dataset " + excerpt(wanted) + "; the file holds ") +
                  list_some(paths) + "; name one, as in " + file.name() + ":" + paths.front());
}

/// A letter for each axis, or nothing. Labels come as a list, as "time, y, x" or as "tyx".
std::string hdf5_axis_letters(const Hdf5Array& array) {
  const std::size_t rank = array.shape.size();
  std::vector<std::string> labels = array.file->texts_attribute(array.dataset, "axes");
  if (labels.empty()) labels = array.file->texts_attribute(array.dataset, "DIMENSION_LABELS");
  if (labels.size() == 1) {
    std::string text = std::exchange(labels, {}).front();
    if (text.size() == rank) return text;
    std::ranges::replace_if(
        text, [](char letter) { return letter == ',' || letter == ':'; }, ' ');
    std::istringstream words(text);
    for (std::string word; labels.size() <= rank && words >> word;) labels.push_back(word);
  }
  return labels.size() == rank ? letters_of_labels(labels) : "";
}

}  // namespace

std::map<Index, std::string> numbered_links(const hdf5::File& file, const std::string& group,
                                            std::string_view prefix) {
  std::map<Index, std::string> links;
  const hdf5::Handle object = file.open_object(group);
  if (H5Iget_type(object) != H5I_GROUP) return links;
  for (const std::string& name : file.names_in(object)) {
    if (!name.starts_with(prefix)) continue;
    if (const auto number = parse_number<Index>(name.substr(prefix.size()))) links[*number] = name;
  }
  return links;
}

OpenedInput join_hdf5_stacks(const Hdf5FilePointer& file, const std::vector<std::string>& paths,
                             Index channels,
                             const std::function<void(Hdf5Array&, const std::string&)>& adjust) {
  if (paths.empty()) throw Malformed("the file holds no image");
  DatasetInfo info;
  std::vector<Index> shape;
  std::vector<ReaderOpener> parts;
  for (const std::string& path : paths) {
    const auto open = [file, path, adjust] {
      if (!file->has(path)) {
        throw Malformed("the image lacks its part " + excerpt(path) +
                        "; name a dataset that it has after a colon");
      }
      Hdf5Array array(file, file->open_object(path));
      if (array.shape.size() != 3) throw Malformed(excerpt(path) + " is not a stack of planes");
      adjust(array, path);
      return array;
    };
    const Hdf5Array array = open();
    array.check(info);
    if (parts.empty()) {
      shape = array.shape;
      info.type = array.type;
      info.voxel_size = hdf5_voxel_size(*file, array.dataset);
    } else if (array.shape != shape || array.type != info.type) {
      throw Malformed("{} is {} {}, but {} is {} {}; name one, as in {}:{}", paths[0],
                      to_string(info.type), shape, path, to_string(array.type), array.shape,
                      file->name(), path);
    }
    parts.emplace_back([open, shape] {
      const hdf5::Lock lock;
      Hdf5Array again = open();
      if (again.shape != shape) throw Malformed("the file changed while it was being read");
      return read_hdf5_array(std::move(again));
    });
  }
  info.axes =
      label_axes({std::ssize(paths) / channels, channels, shape[0], shape[1], shape[2]}, "TCZYX");
  return {std::move(info), concatenated(std::move(parts), shape[0])};
}

OpenedInput open_hdf5(const InputPath& input) {
  const hdf5::Lock lock;
  const auto file = std::make_shared<hdf5::File>(hdf5::File::open(input.file));
  if (auto opened = open_imaris(file, input.member)) return std::move(*opened);
  if (auto opened = open_bigdataviewer(file, input.member, {})) return std::move(*opened);

  Hdf5Array array(file, file->open_object(choose_hdf5_dataset(*file, input.member)));
  DatasetInfo info{.format = "hdf5",
                   .type = array.type,
                   .voxel_size = hdf5_voxel_size(*file, array.dataset),
                   .provenance = parse_provenance(file->text_attribute(array.dataset, "rldecon"))};
  if (info.provenance) info.frame_interval = info.provenance->frame_interval;
  set_axes(info, array.shape, hdf5_axis_letters(array));
  array.check(info);
  return {std::move(info), read_hdf5_array(std::move(array))};
}

}  // namespace rldecon::io
