#include <algorithm>
#include <array>

#include "src/formats/hdf5/layouts.hpp"
#include "src/formats/mat/value.hpp"

// A v7.3 file is HDF5 with reversed axes. A struct is a group, a cell is a dataset of references,
// and a sparse matrix is a group of three lists. matio is not used, because it cannot be told to
// do without locks.
namespace rldecon::io {
namespace {

/// It takes no memory of HDF5's, however many there are.
struct MatObject {
  Hdf5FilePointer file;
  hobj_ref_t reference{};

  [[nodiscard]] hdf5::Handle open() const {
    return file->own(H5Rdereference2(*file, H5P_DEFAULT, H5R_OBJECT, &reference));
  }
};

template <class Item>
std::vector<Item> read_mat_list(const hdf5::File& file, hid_t dataset, hid_t type) {
  check_hdf5_storage(file, dataset);
  const hssize_t count = H5Sget_simple_extent_npoints(file.own(H5Dget_space(dataset)));
  file.check(count);
  // Each of these lists is written whole, so deflate bounds what it can hold.
  if (count / kMaxDeflateRatio > H5Dget_storage_size(dataset)) {
    throw Malformed("the header claims a list that the file does not store");
  }
  std::vector<Item> items(count);
  if (count > 0) file.check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, items.data()));
  Hdf5Sources(file, dataset).require_whole();
  return items;
}

void describe_sparse_v73(const MatObject& object, hid_t group, double rows, MatValue& value) {
  const hdf5::File& file = *object.file;
  const hdf5::Handle values(H5Dopen2(group, "data", H5P_DEFAULT));
  if (values >= 0 && !hdf5_sample_type(file, values)) return;  // It is complex.
  const hdf5::Handle starts = file.own(H5Dopen2(group, "jc", H5P_DEFAULT));
  value.shape = {rows >= 0 && rows < 0x1p62 ? static_cast<Index>(rows) : 0,
                 H5Sget_simple_extent_npoints(file.own(H5Dget_space(starts))) - 1};
  describe_sparse(value, [object] {
    const hdf5::Lock lock;
    const hdf5::Handle lists = object.open();
    // A matrix of zeros has neither rows nor values.
    const auto read = [&]<class Item>(const char* name, hid_t type, std::vector<Item>& items) {
      const hdf5::Handle list(H5Dopen2(lists, name, H5P_DEFAULT));
      if (list >= 0) items = read_mat_list<Item>(*object.file, list, type);
    };
    SparseColumns matrix;
    read("jc", H5T_NATIVE_UINT32, matrix.starts);
    read("ir", H5T_NATIVE_UINT32, matrix.rows);
    read("data", H5T_NATIVE_DOUBLE, matrix.values);
    return matrix;
  });
}

MatValue describe_v73(const MatObject& object, std::string name);

std::vector<MatValue> list_group_v73(const Hdf5FilePointer& file, hid_t group, const char* prefix) {
  std::vector<MatValue> members;
  for (const std::string& name : file->names_in(group)) {
    if (name.starts_with('#')) continue;  // What cells refer to, and the state of objects
    MatObject member{file};
    file->check(H5Rcreate(&member.reference, group, name.c_str(), H5R_OBJECT, -1));
    members.push_back(describe_v73(member, prefix + name));
  }
  return members;
}

std::vector<MatValue> list_cell_v73(const MatObject& cell) {
  std::vector<MatValue> members;
  for (const auto reference : read_mat_list<hobj_ref_t>(*cell.file, cell.open(), H5T_STD_REF_OBJ)) {
    members.push_back(describe_v73({cell.file, reference}, ""));
  }
  return members;
}

MatValue describe_v73(const MatObject& object, std::string name) {
  static constexpr std::array<std::string_view, 11> kNumeric{"double", "single", "int8",   "int16",
                                                             "int32",  "int64",  "uint8",  "uint16",
                                                             "uint32", "uint64", "logical"};
  const hdf5::File& file = *object.file;
  const hdf5::Handle opened = object.open();
  const std::string kind = file.text_attribute(opened, "MATLAB_class");
  MatValue value{.name = std::move(name), .address = object.reference};
  if (H5Iget_type(opened) == H5I_GROUP) {
    if (const auto rows = file.number_attribute(opened, "MATLAB_sparse"); !rows.empty()) {
      describe_sparse_v73(object, opened, rows.front(), value);
    } else {
      value.members = [object] { return list_group_v73(object.file, object.open(), "."); };
    }
    return value;
  }
  // The dataset of an empty array holds its shape.
  if (H5Iget_type(opened) != H5I_DATASET || H5Aexists(opened, "MATLAB_empty") > 0) return value;
  const std::vector<hsize_t> shape = file.shape_of(opened);
  value.shape.assign(shape.rbegin(), shape.rend());
  if (H5Tget_class(file.own(H5Dget_type(opened))) == H5T_REFERENCE) {
    value.is_cell = true;
    value.members = [object] { return list_cell_v73(object); };
  } else if (shape.size() >= 2 && std::ranges::count(kNumeric, kind) > 0) {
    value.type = hdf5_sample_type(file, opened);
    value.check = [object](DatasetInfo& info) {
      Hdf5Array(object.file, object.open()).check(info);
    };
    value.open = [object] {
      const hdf5::Lock lock;
      return read_hdf5_array({object.file, object.open()});
    };
  }
  return value;
}

}  // namespace

std::vector<MatValue> list_mat_v73(const std::filesystem::path& path) {
  const auto file = std::make_shared<hdf5::File>(hdf5::File::open(path));
  return list_group_v73(file, *file, "");
}

}  // namespace rldecon::io
