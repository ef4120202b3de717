// The GPUs, and how errors are reported.
#include "tests/cuda/double/machine.hpp"

#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "src/device/cuda/runtime.hpp"

namespace cuda_double {
namespace {

thread_local int selected_gpu = 0;
thread_local cudaError_t last_error = cudaSuccess;

std::recursive_mutex& machine_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

template <class Number>
void read_environment(const char* name, const std::string& prefix, Number& value) {
  const char* text = std::getenv(name);
  if (text == nullptr) return;
  const std::string given = text;
  if (!given.starts_with(prefix) || given.size() == prefix.size() ||
      given.find_first_not_of("0123456789", prefix.size()) != std::string::npos) {
    throw std::invalid_argument(std::string(name) + " must be " + prefix + "NUMBER");
  }
  value = static_cast<Number>(std::stoull(given.substr(prefix.size())));
}

bool gpu_exists(int gpu) { return gpu >= 0 && gpu < machine().settings.gpus; }

}  // namespace

Call::Call() : lock_(machine_mutex()) {}

Machine& machine() {
  static Machine state;
  return state;
}

Settings default_settings() {
  Settings settings;
  read_environment("RLDECON_DOUBLE_CARDS", "", settings.gpus);
  read_environment("RLDECON_DOUBLE_MEMORY", "", settings.memory);
  read_environment("RLDECON_DOUBLE_MODEL", "sm_", settings.architecture);
  read_environment("RLDECON_DOUBLE_BUSY", "", settings.busy_gpus);
  return settings;
}

void reset(const Settings& settings) {
  const Call call;
  drop_queued_work();
  machine() = {.settings = settings, .open_handles = machine().open_handles};
  selected_gpu = 0;
  last_error = cudaSuccess;
}

void configure(const Settings& settings) {
  const Call call;
  machine().settings = settings;
}

Counters counters() {
  const Call call;
  return machine().counters;
}

std::int64_t open_handles() {
  const Call call;
  return machine().open_handles;
}

std::string violation() {
  const Call call;
  return machine().violation;
}

int current_gpu() { return selected_gpu; }

cudaError_t report(cudaError_t status) {
  if (status != cudaSuccess) last_error = status;
  return status;
}

cudaError_t refuse(cudaError_t status, const std::string& rule) {
  if (machine().violation.empty()) machine().violation = rule;
  return report(status);
}

void fault(cudaError_t status, const std::string& what) {
  if (machine().sticky != cudaSuccess) return;
  machine().sticky = status;
  if (machine().violation.empty()) machine().violation = what;
}

int shared_memory_limit() {
  constexpr int kKilobyte = 1024;
  const int architecture = machine().settings.architecture;
  if (architecture < 75) return 96 * kKilobyte;
  if (architecture == 75) return 64 * kKilobyte;
  if (architecture == 80) return 163 * kKilobyte;
  return (architecture >= 90 && architecture < 120 ? 227 : 99) * kKilobyte;
}

}  // namespace cuda_double

using cuda_double::Call;
using cuda_double::machine;
using cuda_double::report;

bool rldecon::cuda::has_context(int gpu) {
  const Call call;
  return machine().counters.claimed_gpus.contains(gpu);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDeviceCount(int* count) {
  const Call call;
  const cuda_double::Settings& settings = machine().settings;
  if (settings.driver_version / 1000 < CUDART_VERSION / 1000) {
    return report(cudaErrorInsufficientDriver);
  }
  if (settings.gpus == 0) return report(cudaErrorNoDevice);
  *count = settings.gpus;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  const Call call;
  *version = machine().settings.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = cuda_double::current_gpu();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  const Call call;
  if (!cuda_double::gpu_exists(gpu)) return report(cudaErrorInvalidDevice);
  if (gpu < machine().settings.busy_gpus) return report(cudaErrorDevicesUnavailable);
  machine().counters.claimed_gpus.insert(gpu);
  cuda_double::selected_gpu = gpu;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  const Call call;
  if (!cuda_double::gpu_exists(gpu)) return report(cudaErrorInvalidDevice);
  const int architecture = machine().settings.architecture;
  *properties = {};
  ("CUDA test double (sm_" + std::to_string(architecture) + ")")
      .copy(properties->name, sizeof(properties->name) - 1);
  properties->uuid.bytes[15] = static_cast<char>(gpu + 1);
  properties->totalGlobalMem = machine().settings.memory;
  properties->major = architecture / 10;
  properties->minor = architecture % 10;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
  const Call call;
  if (!cuda_double::gpu_exists(gpu)) return report(cudaErrorInvalidDevice);
  if (attribute == cudaDevAttrComputeMode) {
    *value =
        machine().settings.busy_gpus < 0 ? cudaComputeModeDefault : cudaComputeModeExclusiveProcess;
  } else if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) {
    *value = cuda_double::shared_memory_limit();
  } else {
    return cuda_double::refuse(cudaErrorNotSupported, "this attribute is not modelled");
  }
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  const Call call;
  const cudaError_t last = std::exchange(cuda_double::last_error, cudaSuccess);
  return machine().sticky != cudaSuccess ? machine().sticky : last;
}

const char* cudaGetErrorString(cudaError_t status) {
  const Call call;
  thread_local std::string text;
  text = "error " + std::to_string(status) + " on the test double";
  if (!machine().violation.empty()) text += " (" + machine().violation + ")";
  return text.c_str();
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
