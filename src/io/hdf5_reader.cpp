#include "src/io/hdf5_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "src/io/limits.hpp"
#include "src/io/plane_reader.hpp"
#include "src/io/text.hpp"

namespace rldecon::io {
namespace {

using hdf5::Handle;

std::optional<SampleType> hdf5_sample_type(const hdf5::File& file, hid_t dataset) {
  const Handle type = file.own(H5Dget_type(dataset));
  const std::size_t bytes = H5Tget_size(type);
  if (!std::has_single_bit(bytes) || bytes > 8) return std::nullopt;
  const int bits = static_cast<int>(8 * bytes);
  switch (H5Tget_class(type)) {
    case H5T_FLOAT:
      return SampleType{SampleType::Kind::floating, bits};
    case H5T_INTEGER:
      return SampleType{H5Tget_sign(type) == H5T_SGN_NONE ? SampleType::Kind::unsigned_integer
                                                          : SampleType::Kind::signed_integer,
                        bits};
    case H5T_ENUM:  // h5py's bool
      if (H5Tget_nmembers(type) != 2) return std::nullopt;
      return SampleType{SampleType::Kind::unsigned_integer, 1};
    default:
      return std::nullopt;
  }
}

std::vector<Index> hdf5_shape(const hdf5::File& file, hid_t dataset) {
  const std::vector<hsize_t> shape = file.shape_of(dataset);
  return {shape.begin(), shape.end()};
}

/// The paths of the datasets that hold numbers along two axes or more.
std::vector<std::string> list_hdf5_images(const hdf5::File& file) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                          void* list) -> herr_t {
    if (link->type == H5L_TYPE_HARD) {
      static_cast<std::vector<std::string>*>(list)->push_back(std::string("/") + name);
    }
    return 0;
  };
  file.check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::erase_if(paths, [&](const std::string& path) {
    const Handle object = file.own(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    return H5Iget_type(object) != H5I_DATASET || file.shape_of(object).size() < 2 ||
           !hdf5_sample_type(file, object);
  });
  return paths;
}

std::string choose_hdf5_dataset(const hdf5::File& file, const std::string& wanted) {
  if (!wanted.empty() && Handle(H5Dopen2(file, wanted.c_str(), H5P_DEFAULT)) >= 0) return wanted;
  const std::vector<std::string> paths = list_hdf5_images(file);
  if (paths.empty()) throw Malformed("the file holds no dataset of numbers with two axes or more");
  if (wanted.empty() && paths.size() == 1) return paths.front();
  throw Malformed((wanted.empty()
                       ? "the file holds several datasets: "
                       : "there is no dataset " + excerpt(wanted) + "; the file holds ") +
                  list_some(paths) + "; name one, as in " + file.name() + ":" + paths.front());
}

/// Empty unless the dataset is chunked.
std::vector<hsize_t> chunk_shape(const hdf5::File& file, hid_t dataset) {
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
  std::vector<hsize_t> chunk(file.shape_of(dataset).size());
  file.check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
  if (std::ranges::count(chunk, 0) > 0) throw Malformed("the dataset's chunks are empty");
  return chunk;
}

double product_of(std::span<const hsize_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, hsize_t size) {
    return product * static_cast<double>(size);
  });
}

/// Access properties that cache every chunk that a plane touches, where chunks span several planes.
/// Otherwise each would be decompressed again for every plane.
Handle plane_caching(const hdf5::File& file, hid_t dataset, SampleType type) {
  constexpr double kMostBytes = 512e6;
  constexpr std::size_t kSlots = 65521;  // A prime well above the number of chunks held.
  Handle access = file.own(H5Pcreate(H5P_DATASET_ACCESS));
  std::vector<hsize_t> slab = chunk_shape(file, dataset);
  if (slab.empty() || product_of(std::span(slab).first(slab.size() - 2)) == 1) return access;
  const std::vector<hsize_t> shape = file.shape_of(dataset);
  for (std::size_t axis = shape.size() - 2; axis < shape.size(); ++axis) {
    slab[axis] *= (shape[axis] + slab[axis] - 1) / slab[axis];
  }
  const double bytes = std::min(product_of(slab) * static_cast<double>(type.bytes()), kMostBytes);
  file.check(H5Pset_chunk_cache(access, kSlots, static_cast<std::size_t>(bytes), 1));
  return access;
}

/// HDF5 gives a fill value for what was never written, as after an acquisition that stopped early.
bool may_have_gaps(const hdf5::File& file, hid_t dataset) {
  std::vector<hsize_t> chunks = chunk_shape(file, dataset);
  if (chunks.empty()) return H5Dget_storage_size(dataset) == 0;
  const std::vector<hsize_t> shape = file.shape_of(dataset);
  for (std::size_t i = 0; i < shape.size(); ++i) chunks[i] = (shape[i] + chunks[i] - 1) / chunks[i];
  hsize_t written = 0;
  file.check(H5Dget_num_chunks(dataset, file.own(H5Dget_space(dataset)), &written));
  return static_cast<double>(written) < product_of(chunks);
}

/// The attribute of Fiji's HDF5 plugin and ilastik: z, y, x, or just y, x.
VoxelSize hdf5_voxel_size(const hdf5::File& file, hid_t dataset) {
  const auto sizes = file.number_attribute(dataset, "element_size_um");
  if (!sizes || sizes->size() < 2 || sizes->size() > 3) return {};
  const std::size_t y = sizes->size() - 2;
  return {y == 1 ? to_micrometres(sizes->front()) : std::nullopt, to_micrometres((*sizes)[y]),
          to_micrometres(sizes->back())};
}

class Hdf5Reader final : public PlaneReader {
 public:
  Hdf5Reader(hdf5::File file, Handle dataset)
      : file_(std::move(file)), dataset_(std::move(dataset)), shape_(file_.shape_of(dataset_)) {}

  void read(Index plane, Window window, const Samples& samples) override {
    const std::size_t y = shape_.size() - 2;
    std::vector<hsize_t> start(shape_.size());
    std::vector<hsize_t> count(shape_.size(), 1);
    for (std::size_t axis = y; axis-- > 0;) {
      start[axis] = plane % shape_[axis];
      plane /= static_cast<Index>(shape_[axis]);
    }
    start[y] = window.top;
    start[y + 1] = window.left;
    count[y] = window.height;
    count[y + 1] = window.width;
    const hdf5::Lock lock;
    samples.visit([&](auto span) {
      const hid_t type = sizeof(span[0]) == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
      file_.read_block(dataset_, start, count, type, span.data());
    });
  }

 private:
  hdf5::File file_;
  Handle dataset_;
  std::vector<hsize_t> shape_;
};

}  // namespace

void check_hdf5_storage(const hdf5::File& file, hid_t dataset) {
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  const int filters = H5Pget_nfilters(creation);
  for (int i = 0; i < filters; ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      throw Malformed("the dataset needs the HDF5 filter " + excerpt(name.data()) + " (" +
                      std::to_string(filter) +
                      "); point HDF5_PLUGIN_PATH at its plugin, or save the file with gzip");
    }
  }
  if (H5Pget_layout(creation) == H5D_VIRTUAL) return;  // Its data lie in other files.

  // Unwritten parts are legal, so a claim is refused only when it is both large and far off.
  constexpr double kHarmlessBytes = 16e6;
  const auto sample_bytes = static_cast<double>(H5Tget_size(file.own(H5Dget_type(dataset))));
  const double claimed = sample_bytes * std::max(product_of(file.shape_of(dataset)),
                                                 product_of(chunk_shape(file, dataset)));
  hsize_t stored = H5Dget_storage_size(dataset);
  if (H5Pget_external_count(creation) == 0) {
    hsize_t file_bytes = 0;
    file.check(H5Fget_filesize(file.own(H5Iget_file_id(dataset)), &file_bytes));
    stored = std::min(stored, file_bytes);
  }
  const std::uint64_t ratio = filters == 0 ? kMaxDeflateRatio : kMaxCodecRatio;
  if (claimed > kHarmlessBytes + static_cast<double>(stored) * static_cast<double>(ratio)) {
    throw Malformed("the header claims " + fmt::to_string(claimed) +
                    " bytes, but the file stores " + std::to_string(stored) +
                    "; it is damaged or was never filled");
  }
}

OpenedInput open_hdf5(const InputPath& input) {
  const hdf5::Lock lock;
  hdf5::File file = hdf5::File::open(input.file);
  const std::string path = choose_hdf5_dataset(file, input.member);
  Handle dataset = file.own(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  const std::optional<SampleType> type = hdf5_sample_type(file, dataset);
  if (!type) throw Malformed("the dataset holds neither integers nor real numbers");

  const std::string labels =
      file.text_attribute(dataset, "axes")
          .value_or(file.text_attribute(dataset, "DIMENSION_LABELS").value_or(""));
  DatasetInfo info{
      .format = "hdf5",
      .axes = label_axes(hdf5_shape(file, dataset), labels),
      .type = *type,
      .voxel_size = hdf5_voxel_size(file, dataset),
      .provenance = parse_provenance(file.text_attribute(dataset, "rldecon").value_or(""))};
  if (info.provenance) info.frame_interval = info.provenance->frame_interval;
  check_hdf5_storage(file, dataset);
  for (std::size_t i = 0; labels.size() == info.axes.size() && i < labels.size(); ++i) {
    if (info.axes[i].size > 1 || i + 2 >= labels.size()) info.stated_axes += labels[i];
  }
  if (may_have_gaps(file, dataset)) {
    info.notes.emplace_back(
        "the file itself does not store all of the dataset; "
        "what is missing reads as the fill value");
  }

  // A cache is fixed when its dataset is first opened.
  const Handle access = plane_caching(file, dataset, *type);
  dataset = {};
  dataset = file.own(H5Dopen2(file, path.c_str(), access));
  return {std::move(info), std::make_unique<Hdf5Reader>(std::move(file), std::move(dataset))};
}

}  // namespace rldecon::io
