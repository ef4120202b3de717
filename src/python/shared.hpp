#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/rldecon.hpp"
#include "src/core/any_stack.hpp"
#include "src/python/gil.hpp"

// What _core and _files pass to each other. Python holds all of it, and _core binds it.
namespace rldecon::python {

namespace nb = nanobind;

using Triple = std::array<Index, 3>;

inline Shape shape_from(const Triple& sides) { return {sides[0], sides[1], sides[2]}; }
inline nb::object tuple_of(Shape s) { return nb::make_tuple(s.depth, s.height, s.width); }
inline nb::object tuple_of(Point p) { return nb::make_tuple(p.z, p.y, p.x); }

/// Messages hold file names, which need not be UTF-8.
inline nb::object text_of(const std::string& bytes) {
  PyObject* text = PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes));
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

inline nb::list texts_of(const std::vector<std::string>& lines) {
  nb::list texts;
  for (const std::string& line : lines) texts.append(text_of(line));
  return texts;
}

/// Any array that DLPack can describe, borrowed.
struct Tensor {
  nb::ndarray<nb::ro> array;
  /// Nothing for the host.
  std::optional<int> card;
  bool writable = false;

  /// Whether it is float32, row-major and aligned, as the library takes it.
  [[nodiscard]] bool plain() const {
    if (array.dtype() != nb::dtype<float>()) return false;
    std::int64_t stride = 1;
    for (std::size_t axis = array.ndim(); axis-- > 0;) {
      if (array.shape(axis) > 1 && array.stride(axis) != stride) return false;
      stride *= array.shape_ptr()[axis];
    }
    return reinterpret_cast<std::uintptr_t>(array.data()) % alignof(float) == 0;
  }

  [[nodiscard]] AnyStackView view() const {
    if (!plain() || array.ndim() < 2 || array.ndim() > 3) {
      throw InputError("the array is not a contiguous float32 image or stack");
    }
    const std::int64_t* last = array.shape_ptr() + array.ndim() - 1;
    const Shape shape{array.ndim() == 3 ? last[-2] : 1, last[-1], last[0]};
    const auto* samples = static_cast<const float*>(array.data());
    if (card) return CardStackView{*card, samples, shape};
    return StackView{samples, shape};
  }

  [[nodiscard]] StackView host_view() const { return std::get<StackView>(view()); }

  [[nodiscard]] float* samples_to_write() const {
    if (!writable) throw InputError("the array to write to is read-only");
    return static_cast<float*>(const_cast<void*>(array.data()));
  }
};

/// Options, with the images that they view and the warnings that they have received.
struct Settings {
  Settings() {
    options.warn = [this](const std::string& line) { warnings.push_back(line); };
  }
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  Options options;
  std::deque<Stack> images;
  std::vector<std::string> warnings;
};

/// What a plan is made from.
struct Psf {
  PlaneSource planes;
  std::optional<SpectrumSource> spectrum;

  [[nodiscard]] Shape shape() const { return spectrum ? spectrum->psf_shape : planes.shape; }
};

/// Raises what a signal handler raises: KeyboardInterrupt, for Ctrl-C. Call it without the GIL.
inline void check_signals() {
  const WithGil held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Lets Ctrl-C in between planes, where planning spends its time.
template <class Source>
Source interruptible(Source source) {
  source.read = [read = source.read](Index index, auto samples) {
    check_signals();
    read(index, samples);
  };
  return source;
}

}  // namespace rldecon::python
