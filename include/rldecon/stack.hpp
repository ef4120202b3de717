#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace rldecon {

using Index = std::int64_t;

/// The size of a row-major stack of images. A single image has depth 1.
struct Shape {
  Index depth = 1;
  Index height = 1;
  Index width = 1;

  [[nodiscard]] constexpr Index plane_size() const { return height * width; }
  [[nodiscard]] constexpr Index size() const { return depth * height * width; }
  bool operator==(const Shape&) const = default;
};

/// "[41, 2048, 2048]".
std::string to_string(const Shape& shape);

/// A position in a stack, counted from 0.
struct Point {
  Index z = 0;
  Index y = 0;
  Index x = 0;
  bool operator==(const Point&) const = default;
};

struct Box {
  Point corner;
  Shape shape;
  bool operator==(const Box&) const = default;
};

/// Contiguous samples that someone else owns.
template <class Sample>
struct BasicStackView {
  Sample* data = nullptr;
  Shape shape;

  [[nodiscard]] std::span<Sample> samples() const {
    return {data, static_cast<std::size_t>(shape.size())};
  }
  [[nodiscard]] std::span<Sample> plane(Index z) const {
    return {data + z * shape.plane_size(), static_cast<std::size_t>(shape.plane_size())};
  }
  Sample& operator()(Index z, Index y, Index x) const {
    return data[(z * shape.height + y) * shape.width + x];
  }
  operator BasicStackView<const Sample>() const { return {data, shape}; }
};

using StackView = BasicStackView<const float>;
using MutableStackView = BasicStackView<float>;

/// Contiguous float32 samples in host memory. Move-only, so that a volume is never copied unseen.
class Stack {
 public:
  using Storage = std::unique_ptr<float, std::function<void(float*)>>;

  Stack() = default;
  /// All zeros. Throws OutOfMemory.
  explicit Stack(Shape shape);
  /// A copy of `source`.
  explicit Stack(StackView source);
  /// Takes over `storage`, which holds shape.size() samples.
  Stack(Shape shape, Storage storage) : shape_(shape), storage_(std::move(storage)) {}

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] StackView view() const { return {storage_.get(), shape_}; }
  [[nodiscard]] MutableStackView mutable_view() { return {storage_.get(), shape_}; }
  operator StackView() const { return view(); }

 private:
  Shape shape_{0, 0, 0};
  Storage storage_;
};

/// A stack delivered a plane at a time, so that it need never be in memory whole.
/// `read` is called from one thread at a time, in any order, possibly twice for a plane.
struct PlaneSource {
  Shape shape;
  std::function<void(Index z, std::span<float> plane)> read;
  /// What error messages call it: a file name, say.
  std::string name;
};

/// Serves the planes of `stack`, which must outlive the result.
PlaneSource planes_of(StackView stack, std::string name = {});

/// Reads every plane of `source` into memory.
Stack read_all(const PlaneSource& source);

}  // namespace rldecon
