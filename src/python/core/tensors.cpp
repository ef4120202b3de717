// Arrays coming in through DLPack, and going out.
#include <algorithm>
#include <cstring>

#include "src/device/any_stack.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/python/core/bindings.hpp"

namespace rldecon::python {
namespace {

std::optional<int> gpu_of(const nb::ndarray<nb::ro>& array) {
  switch (array.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return std::nullopt;
    case nb::device::cuda::value:
      return array.device_id();
    case nb::device::cuda_managed::value:
      return cuda::gpu_holding(array.data()).value_or(array.device_id());
    default:
      throw InputError("the array is on a device of DLPack type " +
                       std::to_string(array.device_type()) + ". Move it to the CPU or a CUDA GPU.");
  }
}

std::optional<Tensor> borrow(nb::handle object, bool to_write) {
  nb::ndarray<nb::ro> array;
  if (nb::ndarray<> writable; to_write && nb::try_cast(object, writable, /*convert=*/false)) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (to_write || !nb::try_cast(object, array, /*convert=*/false)) {
    return std::nullopt;
  }
  return Tensor{array, gpu_of(array), to_write};
}

/// Copies the memory that a tensor's strides range over, from `offset` bytes past its first sample.
void copy_span(const Tensor& tensor, std::int64_t offset,
               const nb::ndarray<std::uint8_t, nb::c_contig, nb::device::cpu>& target) {
  const char* first = static_cast<const char*>(tensor.array.data()) + offset;
  if (tensor.gpu) {
    choose_device({DeviceKind::cuda, *tensor.gpu});
    cuda::copy_to_host(*tensor.gpu, target.data(), first, target.size());
  } else {
    std::memcpy(target.data(), first, target.size());
  }
}

void fill_from(const Tensor& target, const Tensor& source) {
  const StackView from = source.host_view();
  if (shape_of(target.view()) != from.shape) throw InputError("the arrays differ in shape");
  if (target.gpu) {
    choose_device({DeviceKind::cuda, *target.gpu});
    cuda::copy_to_gpu(*target.gpu, target.samples_to_write(), from.data,
                      from.samples().size_bytes());
  } else {
    std::ranges::copy(from.samples(), target.samples_to_write());
  }
}

Tensor on_gpu(int gpu, const std::vector<std::size_t>& sides, const Tensor* source) {
  const auto side = [&](std::size_t from_end) {
    return from_end > sides.size() ? 1 : static_cast<Index>(sides[sides.size() - from_end]);
  };
  CardStack stack = without_gil([&] {
    return source != nullptr ? CardStack(gpu, source->host_view())
                             : CardStack(gpu, Shape{side(3), side(2), side(1)});
  });
  return {nb::ndarray<nb::ro>(array_owning(std::move(stack), sides, gpu)), gpu, true};
}

/// Nothing unless it is an image or a stack of aligned integers on a GPU.
std::optional<Tensor> integers_as_floats(const Tensor& tensor) {
  using nb::dlpack::dtype_code;
  const auto& array = tensor.array;
  const auto code = static_cast<dtype_code>(array.dtype().code);
  const int bytes = array.dtype().bits / 8;
  const std::size_t rank = array.ndim();
  if (!tensor.gpu || (rank != 2 && rank != 3) || array.size() == 0 || array.dtype().lanes != 1 ||
      (code != dtype_code::Int && code != dtype_code::UInt && code != dtype_code::Bool) ||
      (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) ||
      reinterpret_cast<std::uintptr_t>(array.data()) % bytes != 0)
    return std::nullopt;
  const std::int64_t* sides = array.shape_ptr() + rank;
  const std::int64_t* strides = array.stride_ptr() + rank;
  const cuda::IntegerStack source{array.data(),
                                  {rank == 3 ? sides[-3] : 1, sides[-2], sides[-1]},
                                  {rank == 3 ? strides[-3] : 0, strides[-2], strides[-1]},
                                  bytes,
                                  code == dtype_code::Int};
  CardStack floats = without_gil([&] { return floats_of(*tensor.gpu, source); });
  return Tensor{
      nb::ndarray<nb::ro>(array_owning(std::move(floats), {sides - rank, sides}, tensor.gpu)),
      tensor.gpu, true};
}

std::uint64_t fingerprint_of(const Tensor& tensor, int threads) {
  const AnyStackView view = tensor.view();
  if (const auto* host = std::get_if<StackView>(&view)) return fingerprint(*host, threads);
  return fingerprint(std::get<CardStackView>(view));
}

std::vector<std::int64_t> along_axes(const Tensor& tensor, const std::int64_t* numbers) {
  return {numbers, numbers + tensor.array.ndim()};
}

auto dtype_of(const Tensor& tensor) {
  const auto [code, bits, lanes] = tensor.array.dtype();
  return std::tuple(code, bits, lanes);
}

void finish_all_work(int gpu) {
  cuda::finish_all_work(choose_device({DeviceKind::cuda, gpu}).device.index);
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_ro("gpu", &Tensor::gpu)
      .def_prop_ro("address",
                   [](const Tensor& t) { return reinterpret_cast<std::uintptr_t>(t.array.data()); })
      .def_prop_ro("plain", &Tensor::plain)
      .def_prop_ro("shape", [](const Tensor& t) { return along_axes(t, t.array.shape_ptr()); })
      .def_prop_ro("strides", [](const Tensor& t) { return along_axes(t, t.array.stride_ptr()); })
      .def_prop_ro("dtype", dtype_of)
      .def("copy_span", copy_span, "offset"_a, "target"_a.noconvert(), kWithoutGil)
      .def("fill_from", fill_from, "source"_a, kWithoutGil)
      .def("integers_as_floats", integers_as_floats)
      .def("fingerprint", fingerprint_of, "threads"_a, kWithoutGil)
      .def(
          "exported", [](const Tensor& tensor) { return nb::ndarray<nb::array_api>(tensor.array); },
          nb::rv_policy::reference);
  module.def("finish_all_work", finish_all_work, "gpu"_a, kWithoutGil);
  module.def("borrow", borrow, "array"_a, "to_write"_a);
  module.def("on_gpu", on_gpu, "gpu"_a, "shape"_a, "source"_a.none());
}

}  // namespace rldecon::python
