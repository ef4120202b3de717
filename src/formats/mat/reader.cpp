#include <algorithm>
#include <set>

#include "src/formats/hdf5/library.hpp"
#include "src/formats/mat/value.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

class SparseReader final : public PlaneReader {
 public:
  SparseReader(SparseColumns matrix, const std::vector<Index>& shape) : matrix_(std::move(matrix)) {
    const auto& [starts, rows, values] = matrix_;
    if (shape.size() != 2 || std::ssize(starts) != shape[1] + 1 ||
        !std::ranges::is_sorted(starts) || starts.back() > std::min(rows.size(), values.size()) ||
        std::ranges::any_of(std::span(rows).first(starts.back()),
                            [&](Index row) { return row >= shape[0]; })) {
      throw Malformed("the MATLAB file is damaged: a sparse matrix has values outside its shape");
    }
  }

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

/// Serves `source` with the rows and columns of each plane exchanged.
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

  bool is_stored(Index plane, Window window) override {
    return source_->is_stored(plane, {window.left, window.top, window.width, window.height});
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    return plane_size_ * sizeof(float) + source_->limit_buffers(limits);
  }

 private:
  std::unique_ptr<PlaneReader> source_;
  Index plane_size_;
};

/// Scalars and vectors are the parameters that were saved along with the image.
bool is_mat_image(const MatValue& value) {
  return value.type && value.shape[0] >= 2 && value.shape[1] >= 2;
}

/// "63 x 63 x 31", in MATLAB's order.
std::string matlab_size(const MatValue& value) {
  return fmt::to_string(fmt::join(value.shape, " x "));
}

/// A cell of images of one shape as one array, with the cell's axes last.
MatValue stacked(const MatValue& cell, const std::vector<MatValue>& members) {
  MatValue stack{.name = cell.name, .shape = members[0].shape, .type = members[0].type};
  for (const Index size : cell.shape) {
    if (size > 1) stack.shape.push_back(size);
  }
  std::vector<ReaderOpener> parts;
  for (const MatValue& member : members) {
    if (member.type != stack.type) stack.type = SampleType::real(64);
    parts.push_back(member.open);
  }
  stack.check = [members](DatasetInfo& info) {
    for (const MatValue& member : members) member.check(info);
  };
  stack.open = [parts, shape = members[0].shape] {
    return concatenated(parts, count_planes(std::span(shape).subspan(2)));
  };
  return stack;
}

/// Each member is named by its whole path from the top of the file.
std::vector<MatValue> members_of(const MatValue& value, int depth) {
  if (depth > kMaxNesting)
    throw Malformed("the header claims structs or cells that nest too deeply");
  std::vector<MatValue> members = value.members();
  for (std::size_t i = 0; i < members.size(); ++i) {
    members[i].name = value.name + (value.is_cell ? fmt::format("{{{}}}", i + 1) : members[i].name);
  }
  return members;
}

/// Adds the images in `value`, or within its structs and cells.
void add_mat_images(const MatValue& value, std::vector<MatValue>& images,
                    std::set<std::uint64_t>& visited, int depth = 0) {
  if (is_mat_image(value)) images.push_back(value);
  // References that lead to one cell again and again could multiply without end.
  if (!value.members || (value.address != 0 && !visited.insert(value.address).second)) return;
  const std::vector<MatValue> members = members_of(value, depth);
  const auto is_alike = [&](const MatValue& member) {
    return is_mat_image(member) && member.shape == members[0].shape;
  };
  if (value.is_cell && !members.empty() && std::ranges::all_of(members, is_alike)) {
    return images.push_back(stacked(value, members));
  }
  for (const MatValue& member : members) add_mat_images(member, images, visited, depth + 1);
}

std::optional<MatValue> find_mat_value(const std::vector<MatValue>& values,
                                       const std::string& wanted, int depth = 0) {
  for (const MatValue& value : values) {
    if (value.name == wanted) return value;
    if (!value.members || !wanted.starts_with(value.name)) continue;
    if (auto found = find_mat_value(members_of(value, depth), wanted, depth + 1)) return found;
  }
  return std::nullopt;
}

MatValue choose_mat_array(const std::vector<MatValue>& variables, const InputPath& input) {
  std::string wanted = input.member.substr(input.member.starts_with('/') ? 1 : 0);
  std::ranges::replace(wanted, '/', '.');
  std::vector<MatValue> images;
  std::set<std::uint64_t> visited;
  const std::optional<MatValue> named = find_mat_value(variables, wanted);
  if (named && named->type) return *named;
  if (named) {
    add_mat_images(*named, images, visited);
    if (images.empty()) {
      throw Malformed("the variable " + excerpt(wanted) + " holds no array of real numbers");
    }
  } else {
    // What lies in structs and cells beside a plain array is taken for its settings.
    std::ranges::copy_if(variables, std::back_inserter(images), [&](const MatValue& value) {
      return wanted.empty() && is_mat_image(value) && !value.is_sparse;
    });
    if (images.empty()) {
      for (const MatValue& variable : variables) add_mat_images(variable, images, visited);
    }
  }
  if (images.empty())
    throw Malformed("the file holds no array of real numbers with two axes or more");
  const bool unknown = !wanted.empty() && !named;
  if (images.size() == 1 && !unknown) return images.front();
  const auto describe = [](const MatValue& image) {
    return image.name + " (" + matlab_size(image) + ")";
  };
  throw Malformed("{}{}; name one, as in {}:{}",
                  unknown ? "there is no variable " + excerpt(wanted) + "; the file holds "
                          : "the file holds several arrays: ",
                  list_some(images, describe), input.file.string(), images.front().name);
}

}  // namespace

void describe_sparse(MatValue& value, const std::function<SparseColumns()>& load) {
  value.type = SampleType::real(64);
  value.is_sparse = true;
  value.open = [load, shape = value.shape] {
    return std::make_unique<SparseReader>(load(), shape);
  };
  value.check = [open = value.open](DatasetInfo&) { open(); };
}

OpenedInput open_mat(const InputPath& input) {
  const hdf5::Lock lock;
  const MatValue array = choose_mat_array(
      hdf5::is_hdf5(input.file) ? list_mat_v73(input.file) : list_mat_v5(input.file), input);

  std::vector<Index> shape(array.shape.rbegin(), array.shape.rend());
  std::swap(shape[shape.size() - 2], shape.back());
  DatasetInfo info{.format = "mat", .axes = label_axes(shape), .type = *array.type};
  array.check(info);
  info.notes.push_back("reading the MATLAB array " + excerpt(array.name) + " (" +
                       matlab_size(array) + ") with its rows as Y and its columns as X" +
                       (shape.size() > 2 ? ", and its further axes as planes" : ""));
  auto reader = std::make_unique<ColumnReader>(array.open(), array.shape[0] * array.shape[1]);
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
