#include "rldecon/error.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon::cuda {
namespace {

[[noreturn]] void throw_absent() { throw DeviceError(list_devices().why_none); }

}  // namespace

void KeepCurrentGpu::restore() const noexcept {}

Gpu examine_gpu(int /*index*/) { throw_absent(); }

DeviceList list_devices() { return {{}, "this build has no CUDA support"}; }

std::string claim_gpu(int /*gpu*/) { throw_absent(); }

void warm_up(int /*gpu*/) {}

std::optional<int> gpu_holding(const void* /*pointer*/) { return std::nullopt; }

Stack::Storage allocate(int /*gpu*/, std::size_t /*floats*/) { throw_absent(); }

void copy_to_host(int /*gpu*/, void* /*host*/, const void* /*source*/, std::size_t /*bytes*/) {
  throw_absent();
}

void copy_to_gpu(int /*gpu*/, void* /*target*/, const void* /*host*/, std::size_t /*bytes*/) {
  throw_absent();
}

void convert_to_floats(int /*gpu*/, const IntegerStack& /*source*/, float* /*target*/) {
  throw_absent();
}

void finish_all_work(int /*gpu*/) { throw_absent(); }

std::uint64_t fingerprint(CardStackView /*stack*/) { throw_absent(); }

}  // namespace rldecon::cuda
