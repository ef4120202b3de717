#include "src/formats/hdf5/layouts.hpp"

#include <fmt/ranges.h>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {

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
      throw Malformed(fmt::format("{} is {} {}, but {} is {} {}; name one, as in {}:{}", paths[0],
                                  to_string(info.type), shape, path, to_string(array.type),
                                  array.shape, file->name(), path));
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

VoxelSize hdf5_voxel_size(const hdf5::File& file, hid_t dataset) {
  const auto sizes = file.number_attribute(dataset, "element_size_um");
  if (!sizes || sizes->size() < 2 || sizes->size() > 3) return {};
  const std::size_t y = sizes->size() - 2;
  return {y == 1 ? to_micrometres(sizes->front()) : std::nullopt, to_micrometres((*sizes)[y]),
          to_micrometres(sizes->back())};
}

}  // namespace rldecon::io
