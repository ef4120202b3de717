#pragma once

#include "src/formats/plane_reader.hpp"

// What MATLAB's two formats have in common. Hold an hdf5::Lock, except to open and use a reader.
namespace rldecon::io {

/// A variable, or something within one.
struct MatValue {
  /// "psf" for a variable, ".h" for a field, and empty for an element of a cell.
  std::string name;
  /// In MATLAB's order: rows, columns and so on.
  std::vector<Index> shape;
  /// Present for an array of real numbers.
  std::optional<SampleType> type;
  bool is_sparse = false;
  /// Throws Malformed if such an array is damaged.
  std::function<void(DatasetInfo&)> check;
  /// Its reader gives each of MATLAB's columns as a row, as they are stored.
  ReaderOpener open;
  /// A struct's fields, or a cell's elements. A field of an array of structs is a cell of its
  /// shape.
  std::function<std::vector<MatValue>()> members;
  bool is_cell = false;
  /// Tells one struct or cell of a v7.3 file from the others, or is 0.
  std::uint64_t address = 0;
};

std::vector<MatValue> list_mat_v5(const std::filesystem::path& path);
std::vector<MatValue> list_mat_v73(const std::filesystem::path& path);

/// A sparse matrix. The values of column x are those from starts[x] up to starts[x + 1].
struct SparseColumns {
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> rows;
  std::vector<double> values;
};

/// Makes `value`, which has its shape, the sparse matrix that `load` gives.
void describe_sparse(MatValue& value, const std::function<SparseColumns()>& load);

}  // namespace rldecon::io
