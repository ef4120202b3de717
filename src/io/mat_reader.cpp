#include <matio.h>

#include <algorithm>
#include <array>
#include <limits>

#include "src/core/host_memory.hpp"
#include "src/io/hdf5_reader.hpp"
#include "src/io/limits.hpp"
#include "src/io/mat_v5.hpp"
#include "src/io/plane_reader.hpp"
#include "src/io/text.hpp"

namespace rldecon::io {
namespace {

/// matio's last complaint. It is guarded by hdf5::Lock, like every call of matio.
std::string& matio_complaint() {
  static std::string complaint;
  return complaint;
}

/// matio reports some failures only to its log.
void check_matio(bool succeeded) {
  const std::string complaint = std::exchange(matio_complaint(), {});
  if (succeeded && complaint.empty()) return;
  throw Malformed("the MATLAB file is truncated or damaged" +
                  (complaint.empty() ? "" : ": matio reports " + excerpt(complaint)));
}

struct MatioDeleter {
  void operator()(mat_t* file) const {
    const hdf5::Lock lock;
    Mat_Close(file);
  }
  void operator()(matvar_t* variable) const {
    const hdf5::Lock lock;
    Mat_VarFree(variable);
  }
};
using MatFile = std::unique_ptr<mat_t, MatioDeleter>;
using MatVariable = std::unique_ptr<matvar_t, MatioDeleter>;

struct MatClass {
  std::string_view name;
  matio_classes code;
  SampleType type;
};

constexpr std::array<MatClass, 11> kMatClasses{{
    {"double", MAT_C_DOUBLE, {SampleType::Kind::floating, 64}},
    {"single", MAT_C_SINGLE, {SampleType::Kind::floating, 32}},
    {"int8", MAT_C_INT8, {SampleType::Kind::signed_integer, 8}},
    {"int16", MAT_C_INT16, {SampleType::Kind::signed_integer, 16}},
    {"int32", MAT_C_INT32, {SampleType::Kind::signed_integer, 32}},
    {"int64", MAT_C_INT64, {SampleType::Kind::signed_integer, 64}},
    {"uint8", MAT_C_UINT8, {SampleType::Kind::unsigned_integer, 8}},
    {"uint16", MAT_C_UINT16, {SampleType::Kind::unsigned_integer, 16}},
    {"uint32", MAT_C_UINT32, {SampleType::Kind::unsigned_integer, 32}},
    {"uint64", MAT_C_UINT64, {SampleType::Kind::unsigned_integer, 64}},
    {"logical", MAT_C_UINT8, {SampleType::Kind::unsigned_integer, 8}},
}};

std::optional<SampleType> mat_sample_type(const matvar_t& variable) {
  const auto* known = std::ranges::find(kMatClasses, variable.class_type, &MatClass::code);
  if (known == kMatClasses.end() || variable.isComplex != 0) return std::nullopt;
  return known->type;
}

/// matio 1.5.23 does not recognise the class of a v7.3 variable that was written with h5py.
void recover_class(const hdf5::File& file, matvar_t& variable) {
  const hdf5::Handle dataset(H5Dopen2(file, variable.name, H5P_DEFAULT));
  if (dataset < 0 || H5Tget_class(file.own(H5Dget_type(dataset))) == H5T_COMPOUND) return;
  const std::string name = file.text_attribute(dataset, "MATLAB_class").value_or("");
  const auto* known = std::ranges::find(kMatClasses, name, &MatClass::name);
  if (known != kMatClasses.end()) variable.class_type = known->code;
}

/// "63 x 63 x 31", in MATLAB's order.
std::string matlab_size(const matvar_t& variable) {
  std::string size;
  for (int i = 0; i < variable.rank; ++i)
    size += (i == 0 ? "" : " x ") + std::to_string(variable.dims[i]);
  return size;
}

struct ChosenVariable {
  MatVariable variable;
  /// Its place among all of the file's variables.
  std::size_t position = 0;
};

ChosenVariable choose_variable(mat_t* file, const std::optional<hdf5::File>& v73,
                               const InputPath& input) {
  const std::string wanted = input.member.substr(input.member.starts_with('/') ? 1 : 0);
  std::vector<std::string> images;
  ChosenVariable first;
  for (std::size_t position = 0; MatVariable variable{Mat_VarReadNextInfo(file)}; ++position) {
    if (variable->name == nullptr || *variable->name == '\0') continue;
    if (v73 && variable->class_type == MAT_C_EMPTY) recover_class(*v73, *variable);
    const bool numeric =
        mat_sample_type(*variable) && variable->rank >= 2 && variable->dims != nullptr;
    if (variable->name == wanted) {
      if (!numeric)
        throw Malformed("the variable " + excerpt(wanted) + " is not a full array of real numbers");
      return {std::move(variable), position};
    }
    // Scalars and vectors are the parameters that were saved along with the image.
    if (!numeric || variable->dims[0] < 2 || variable->dims[1] < 2) continue;
    images.push_back(variable->name + (" (" + matlab_size(*variable) + ")"));
    if (!first.variable) first = {std::move(variable), position};
  }
  if (images.empty()) {
    check_matio(true);
    throw Malformed(
        "the file holds no array of real numbers with two axes or more; "
        "one within a struct or cell must be saved by itself");
  }
  if (wanted.empty() && images.size() == 1) return first;
  throw Malformed(
      (wanted.empty() ? "the file holds several arrays: "
                      : "there is no variable " + excerpt(wanted) + "; the file holds ") +
      list_some(images) + "; name one, as in " + input.file.string() + ":" + first.variable->name);
}

/// MATLAB stores a plane column by column, and planes one after another.
class MatReader final : public PlaneReader {
 public:
  MatReader(MatFile file, MatVariable variable, const DatasetInfo& info)
      : file_(std::move(file)),
        variable_(std::move(variable)),
        type_(info.type),
        height_(info.size_of('Y')),
        plane_size_(height_ * info.size_of('X')),
        planes_(info.plane_count()) {
    // Each read of a compressed v5 variable inflates it from its start, so read few, large blocks.
    if (is_v5() && variable_->compression != MAT_COMPRESSION_NONE) {
      constexpr Index kBlockBytes = 256 << 20;
      block_planes_ = std::clamp<Index>(
          kBlockBytes / (plane_size_ * static_cast<Index>(type_.bytes())), 1, planes_);
    }
  }

  void read(Index plane, Window window, const Samples& samples) override {
    const Index first = plane / block_planes_ * block_planes_;
    if (first != block_start_) load_block(first);
    // Narrow bands keep the columns that are being gathered in the cache.
    constexpr Index kBand = 64;
    for (Index x = 0; x < window.width; x += kBand) {
      for (Index y = 0; y < window.height; ++y) {
        const Index start =
            (plane - first) * plane_size_ + (window.left + x) * height_ + window.top + y;
        samples.part(y * window.width + x, std::min(kBand, window.width - x))
            .convert(block_.get() + start * type_.bytes(), type_, std::endian::native, height_);
      }
    }
  }

 private:
  [[nodiscard]] bool is_v5() const { return Mat_GetVersion(file_.get()) != MAT_FT_MAT73; }

  void load_block(Index first) {
    if (!block_) block_ = allocate_zeroed<std::byte>(block_planes_ * plane_size_ * type_.bytes());
    block_start_ = -1;
    const hdf5::Lock lock;
    matio_complaint().clear();
    if (is_v5()) {
      const Index count = std::min(block_planes_, planes_ - first) * plane_size_;
      check_matio(Mat_VarReadDataLinear(file_.get(), variable_.get(), block_.get(),
                                        static_cast<int>(first * plane_size_), 1,
                                        static_cast<int>(count)) == 0);
    } else {
      std::vector<int> start(variable_->rank);
      std::vector<int> ones(variable_->rank, 1);
      std::vector<int> count = ones;
      Index rest = first;
      for (int axis = 0; axis < variable_->rank; ++axis) {
        const auto size = static_cast<int>(variable_->dims[axis]);
        if (axis < 2) {
          count[axis] = size;
        } else {
          start[axis] = static_cast<int>(rest % size);
          rest /= size;
        }
      }
      check_matio(Mat_VarReadData(file_.get(), variable_.get(), block_.get(), start.data(),
                                  ones.data(), count.data()) == 0);
    }
    block_start_ = first;
  }

  MatFile file_;
  MatVariable variable_;
  SampleType type_;
  Index height_;
  Index plane_size_;
  Index planes_;
  Index block_planes_ = 1;
  Index block_start_ = -1;
  HostMemory<std::byte> block_;
};

}  // namespace

OpenedInput open_mat(const InputPath& input) {
  const hdf5::Lock lock;
  Mat_LogInitFunc("rldecon", [](int level, auto* message) {
    if (level <= MATIO_LOG_LEVEL_CRITICAL) matio_complaint() = message;
  });
  matio_complaint().clear();

  // matio is lenient with damaged files, so their structure is checked first.
  std::optional<hdf5::File> v73;
  std::optional<MatV5Outline> v5;
  if (hdf5::is_hdf5(input.file)) {
    v73 = hdf5::File::open(input.file);
  } else {
    v5.emplace(input.file);
  }
  MatFile file(Mat_Open(input.file.c_str(), MAT_ACC_RDONLY));
  check_matio(file != nullptr);
  ChosenVariable chosen = choose_variable(file.get(), v73, input);
  const matvar_t& variable = *chosen.variable;

  std::vector<Index> shape(variable.dims, variable.dims + variable.rank);
  std::ranges::reverse(shape);
  std::swap(shape[shape.size() - 2], shape.back());
  DatasetInfo info{.format = "mat",
                   .axes = label_axes(shape),
                   .type = mat_sample_type(variable).value_or(SampleType{})};
  if (v73) {
    check_hdf5_storage(*v73, v73->own(H5Dopen2(*v73, variable.name, H5P_DEFAULT)));
  } else {
    const Index count = info.plane_count() * info.size_of('Y') * info.size_of('X');
    if (count > std::numeric_limits<int>::max()) {
      throw Malformed("the header claims " + matlab_size(variable) +
                      " numbers, over the limit of a v5 file; save it with -v7.3");
    }
    v5->check_variable(chosen.position, count);
  }

  info.notes.push_back("reading the MATLAB array " + excerpt(variable.name) + " (" +
                       matlab_size(variable) + ") with its rows as Y and its columns as X" +
                       (variable.rank > 2 ? ", and its further axes as planes" : ""));
  auto reader = std::make_unique<MatReader>(std::move(file), std::move(chosen.variable), info);
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
