#include <algorithm>

#include "src/formats/limits.hpp"
#include "src/formats/mat/value.hpp"

namespace rldecon::io {
namespace {

class SparseReader final : public PlaneReader {
 public:
  explicit SparseReader(SparseColumns matrix) : matrix_(std::move(matrix)) {}

  void read(Index /*plane*/, Window window, const Samples& samples) override {
    samples.visit([&](auto span) {
      std::ranges::fill(span, 0);
      for (Index y = 0; y < window.height; ++y) {
        for (auto i = matrix_.starts[window.top + y]; i < matrix_.starts[window.top + y + 1]; ++i) {
          const Index x = matrix_.rows[i] - window.left;
          if (x >= 0 && x < window.width) span[y * window.width + x] += matrix_.values[i];
        }
      }
    });
  }

  /// matio holds a second copy while it reads.
  std::size_t limit_buffers(ReadLimits /*limits*/) override {
    return 2 * matrix_.values.size() * (sizeof(double) + sizeof(std::uint32_t));
  }

 private:
  SparseColumns matrix_;
};

class ColumnReader final : public PlaneReader {
 public:
  ColumnReader(std::unique_ptr<PlaneReader> source, Index plane_size)
      : source_(std::move(source)), plane_size_(plane_size) {}

  void read(Index plane, Window window, const Samples& samples) override {
    samples.visit([&](auto span) {
      std::vector<typename decltype(span)::value_type> columns(span.size());
      source_->read(plane, {window.left, window.top, window.width, window.height},
                    std::span(columns));
      // Narrow bands keep the columns that are being gathered in the cache.
      constexpr Index kBand = 64;
      for (Index left = 0; left < window.width; left += kBand) {
        for (Index y = 0; y < window.height; ++y) {
          for (Index x = left; x < std::min(left + kBand, window.width); ++x) {
            span[y * window.width + x] = columns[x * window.height + y];
          }
        }
      }
    });
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    return plane_size_ * sizeof(float) + source_->limit_buffers(limits);
  }

 private:
  std::unique_ptr<PlaneReader> source_;
  Index plane_size_;
};

}  // namespace

std::unique_ptr<PlaneReader> read_sparse(SparseColumns matrix, const std::vector<Index>& shape) {
  if (shape.size() != 2 || std::ssize(matrix.starts) != shape[1] + 1 ||
      !std::ranges::is_sorted(matrix.starts) ||
      matrix.starts.back() > std::min(matrix.rows.size(), matrix.values.size()) ||
      std::ranges::any_of(std::span(matrix.rows).first(matrix.starts.back()),
                          [&](Index row) { return row >= shape[0]; })) {
    throw Malformed("the MATLAB file is damaged: a sparse matrix has values outside its shape");
  }
  return std::make_unique<SparseReader>(std::move(matrix));
}

std::unique_ptr<PlaneReader> columns_as_rows(std::unique_ptr<PlaneReader> source,
                                             Index plane_size) {
  return std::make_unique<ColumnReader>(std::move(source), plane_size);
}

}  // namespace rldecon::io
