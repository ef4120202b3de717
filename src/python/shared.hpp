#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "rldecon/rldecon.hpp"
#include "src/device/any_stack.hpp"
#include "src/job/planner/plan_spec.hpp"
#include "src/python/gil.hpp"

/// In place of nanobind's own, since file names need not be UTF-8. They come in as bytes, and
/// messages that hold them go out decoded as os.fsdecode would.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        isinstance<bytes>(source) ? borrow(source) : steal(PyUnicode_AsUTF8String(source.ptr()));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  }
};

// What _core and _files pass to each other. Python holds all of it, and _core binds it.
namespace rldecon::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

/// For a function that touches nothing of Python's. Its arguments and result are converted outside.
constexpr nb::call_guard<WithoutGil> kWithoutGil;

using Triple = std::array<Index, 3>;

inline Shape shape_from(const Triple& sides) { return {sides[0], sides[1], sides[2]}; }
inline auto tuple_of(Shape s) { return std::tuple(s.depth, s.height, s.width); }
inline auto tuple_of(Point p) { return std::tuple(p.z, p.y, p.x); }

/// Any array that DLPack can describe, borrowed.
struct Tensor {
  nb::ndarray<nb::ro> array;
  /// Nothing for the host.
  std::optional<int> gpu;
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
    if (gpu) return CardStackView{*gpu, samples, shape};
    return StackView{samples, shape};
  }

  [[nodiscard]] StackView host_view() const { return std::get<StackView>(view()); }

  [[nodiscard]] float* samples_to_write() const {
    if (!writable) throw InputError("the array to write to is read-only");
    return static_cast<float*>(const_cast<void*>(array.data()));
  }
};

/// A job, with the warnings that its options have received.
struct Settings {
  Settings() {
    job.options.warn = [this](const std::string& line) { warnings.push_back(line); };
    job.options.warn_of_frame = job.options.warn;
  }
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  job::Job job;
  job::SpectrumCache cache;
  std::vector<std::string> warnings;
  /// Called like a progress function, but during set-up too, and with numbers that mean nothing.
  nb::object keeps_going = nb::none();
};

/// Raises what a signal handler raises: KeyboardInterrupt, for Ctrl-C. Call it without the GIL.
inline void check_signals() {
  const WithGil held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Looks for Ctrl-C, and tells `progress(done, total)` unless that is None. False cancels. Call it
/// without the GIL, while `progress` lives.
class Watcher {
 public:
  explicit Watcher(nb::handle progress) : progress_(progress) {}

  /// Unless `is_news`, a call soon after the last is passed over: taking the GIL from a busy thread
  /// costs 5 ms, which is many iterations of a small job.
  template <class Done>
  bool operator()(Done done, Index total, bool is_news) {
    constexpr std::chrono::milliseconds kBetweenLooks{100};
    if ((progress_.is_none() || !is_news) && Clock::now() - last_look_ < kBetweenLooks) return true;
    check_signals();
    last_look_ = Clock::now();
    if (progress_.is_none() || total == 0) return true;
    const WithGil held;
    const nb::object arguments = nb::make_tuple(done, total);
    // nanobind's own call is noexcept, which would abort where Python ends this thread.
    const nb::object answer = nb::steal(
        or_sleep_at_exit([&] { return PyObject_CallObject(progress_.ptr(), arguments.ptr()); }));
    if (!answer.is_valid()) throw nb::python_error();
    return nb::cast<bool>(answer);
  }

 private:
  using Clock = std::chrono::steady_clock;

  nb::handle progress_;
  Clock::time_point last_look_ = Clock::now();
};

}  // namespace rldecon::python
