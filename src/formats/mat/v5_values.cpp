#include <matio.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "src/formats/hdf5/library.hpp"
#include "src/formats/mat/v5.hpp"
#include "src/formats/mat/value.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

/// matio's last complaint. It is guarded by hdf5::Lock, like every call of matio.
std::string matio_complaint;

/// matio reports some failures only to its log.
void check_matio(bool succeeded) {
  const std::string complaint = std::exchange(matio_complaint, {});
  if (succeeded && complaint.empty()) return;
  throw Malformed("the MATLAB file is truncated or damaged" +
                  (complaint.empty() ? "" : ": matio reports " + excerpt(complaint)));
}

/// matio's objects are freed under the lock, like every call of it.
template <auto Free>
struct MatioDeleter {
  void operator()(auto* object) const {
    const hdf5::Lock lock;
    Free(object);
  }
};
using MatFile = std::unique_ptr<mat_t, MatioDeleter<Mat_Close>>;
using MatVariable = std::unique_ptr<matvar_t, MatioDeleter<Mat_VarFree>>;

struct MatV5File {
  /// matio is lenient with damaged files, so their structure is checked first.
  MatV5Outline outline;
  std::uint64_t length = outline.file().size();
  MatFile file;
  std::vector<MatVariable> variables;
};

/// A variable or a member of one, which keeps its file open.
struct MatV5Node {
  std::shared_ptr<const MatV5File> owner;
  matvar_t* variable = nullptr;

  /// Calls `read`, which gives matio's status. matio reads zeros past the end of a file.
  template <class Read>
  void checked(const Read& read) const {
    const hdf5::Lock lock;
    matio_complaint.clear();
    const int status = read(owner->file.get());
    owner->outline.file().require(0, owner->length);
    check_matio(status == 0);
  }
};

std::optional<SampleType> mat_sample_type(matio_classes code) {
  if (code < MAT_C_DOUBLE || code > MAT_C_UINT64) return std::nullopt;
  const int bits = 8 * static_cast<int>(Mat_SizeOfClass(code));
  if (code < MAT_C_INT8) return SampleType::real(bits);
  // The integer classes alternate from MAT_C_INT8 and MAT_C_UINT8 on.
  return SampleType::integer((code - MAT_C_INT8) % 2 == 0, bits);
}

Index count_of(std::span<const Index> shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

class MatV5Reader final : public BlockReader {
 public:
  MatV5Reader(MatV5Node node, std::span<const Index> shape, SampleType type)
      : BlockReader({count_of(shape.subspan(2)), shape[1], shape[0]}, type),
        node_(std::move(node)) {
    limit_buffers({});
  }

  /// Each read of a compressed variable inflates it from its start, so its blocks are large.
  std::size_t limit_buffers(ReadLimits limits) override {
    constexpr std::size_t kMostBlockBytes = 256 << 20;
    const bool compressed = node_.variable->compression != MAT_COMPRESSION_NONE;
    return limit_block(compressed ? std::min(limits.bytes, kMostBlockBytes) : 0);
  }

 private:
  void load(Index first, Index count, std::byte* block) override {
    node_.checked([&](mat_t* file) {
      return Mat_VarReadDataLinear(file, node_.variable, block, static_cast<int>(first), 1,
                                   static_cast<int>(count));
    });
  }

  MatV5Node node_;
};

SparseColumns load_sparse_v5(const MatV5Node& node) {
  MatVariable copy;  // The original stays empty, so that a cell holds one matrix at a time.
  node.checked([&](mat_t* file) {
    copy.reset(Mat_VarDuplicate(node.variable, 1));
    return copy ? Mat_VarReadDataAll(file, copy.get()) : 1;
  });
  const auto* sparse = static_cast<const mat_sparse_t*>(copy->data);
  // MATLAB's sparse matrices are doubles or truth values. The latter are all true.
  const bool logical = copy->isLogical != 0;
  const hdf5::Lock lock;
  check_matio(sparse != nullptr && sparse->jc != nullptr &&
              (sparse->nir == 0 || sparse->ir != nullptr));
  SparseColumns matrix{{sparse->jc, sparse->jc + sparse->njc},
                       {sparse->ir, sparse->ir + sparse->nir},
                       std::vector<double>(logical ? sparse->nir : sparse->ndata, 1)};
  if (logical || matrix.values.empty()) return matrix;
  const matio_types stored = copy->data_type;
  check_matio(sparse->data != nullptr && stored <= MAT_T_UINT64 && Mat_SizeOf(stored) > 0);
  const bool is_signed = stored == MAT_T_INT64 || (stored < MAT_T_SINGLE && stored % 2 == 1);
  SampleType type = SampleType::integer(is_signed, 8 * static_cast<int>(Mat_SizeOf(stored)));
  if (stored == MAT_T_DOUBLE || stored == MAT_T_SINGLE) type.kind = SampleType::Kind::floating;
  Samples(std::span(matrix.values)).convert(static_cast<const std::byte*>(sparse->data), type);
  return matrix;
}

MatValue describe_v5(const MatV5Node& node, std::string name);

/// The elements of a cell, or one field of each struct of an array.
MatValue describe_series_v5(const MatV5Node& node, MatValue value, std::optional<unsigned> field) {
  value.is_cell = true;
  value.members = [node, field, shape = value.shape] {
    std::vector<MatValue> members;
    for (Index i = 0; i < count_of(shape); ++i) {
      matvar_t* member = field ? Mat_VarGetStructFieldByIndex(node.variable, *field, i)
                               : Mat_VarGetCell(node.variable, static_cast<int>(i));
      members.push_back(describe_v5({node.owner, member}, ""));
    }
    return members;
  };
  return value;
}

std::vector<MatValue> list_fields_v5(const MatV5Node& node, const std::vector<Index>& shape) {
  std::vector<MatValue> fields;
  for (unsigned field = 0; field < Mat_VarGetNumberOfFields(node.variable); ++field) {
    const char* key = Mat_VarGetStructFieldnames(node.variable)[field];
    const std::string name = std::string(".") + (key == nullptr ? "" : key);
    fields.push_back(
        count_of(shape) == 1
            ? describe_v5({node.owner, Mat_VarGetStructFieldByIndex(node.variable, field, 0)}, name)
            : describe_series_v5(node, {.name = name, .shape = shape}, field));
  }
  return fields;
}

MatValue describe_v5(const MatV5Node& node, std::string name) {
  MatValue value{.name = std::move(name)};
  const matvar_t* variable = node.variable;
  if (variable == nullptr || variable->rank < 2 || variable->dims == nullptr ||
      variable->isComplex != 0) {
    return value;
  }
  const std::vector<Index> shape(variable->dims, variable->dims + variable->rank);
  value.shape = shape;
  value.type = mat_sample_type(variable->class_type);
  if (value.type) {
    value.check = [shape](DatasetInfo&) {
      if (count_of(shape) <= std::numeric_limits<int>::max()) return;
      throw Malformed("the header claims more numbers than a v5 file can hold; save it with -v7.3");
    };
    value.open = [node, shape, type = *value.type] {
      return std::make_unique<MatV5Reader>(node, shape, type);
    };
  } else if (variable->class_type == MAT_C_SPARSE) {
    describe_sparse(value, [node] { return load_sparse_v5(node); });
  } else if (variable->class_type == MAT_C_CELL && variable->data != nullptr) {
    return describe_series_v5(node, std::move(value), std::nullopt);
  } else if (variable->class_type == MAT_C_STRUCT && variable->data != nullptr) {
    value.members = [node, shape] { return list_fields_v5(node, shape); };
  }
  return value;
}

}  // namespace

std::vector<MatValue> list_mat_v5(const std::filesystem::path& path) {
  Mat_LogInitFunc("rldecon", [](int level, auto* message) {
    if (level <= MATIO_LOG_LEVEL_CRITICAL) matio_complaint = message;
  });
  matio_complaint.clear();
  const auto owner = std::make_shared<MatV5File>(MatV5File{MatV5Outline(File::open(path))});
  owner->file.reset(Mat_Open(path.c_str(), MAT_ACC_RDONLY));
  check_matio(owner->file != nullptr);
  std::vector<MatValue> values;
  while (MatVariable variable{Mat_VarReadNextInfo(owner->file.get())}) {
    const std::size_t position = owner->variables.size();
    const matvar_t& listed = *owner->variables.emplace_back(std::move(variable));
    if (listed.name == nullptr || *listed.name == '\0') continue;
    MatValue& value =
        values.emplace_back(describe_v5({owner, owner->variables.back().get()}, listed.name));
    if (!value.type || value.is_sparse) continue;  // The outline has checked those already.
    value.check = [owner, position, check = value.check](DatasetInfo& info) {
      check(info);
      owner->outline.check_variable(position);
    };
  }
  // A class that matio does not know is no reason to refuse the arrays beside it.
  if (values.empty()) check_matio(true);
  return values;
}

}  // namespace rldecon::io
