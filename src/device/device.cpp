#include "rldecon/device.hpp"

#include <charconv>
#include <fstream>

#include "rldecon/error.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown processor";
}

DeviceChoice the_cpu(std::string reason) {
  return {{DeviceKind::cpu, 0}, processor_name(), std::move(reason)};
}

/// Empty if the GPU can be used now.
std::string obstacle_to(const cuda::DeviceList& devices, int index) {
  const std::string& obstacle = devices.gpus[index].obstacle;
  return obstacle.empty() ? cuda::claim_gpu(index) : obstacle;
}

DeviceChoice first_usable_device(const cuda::DeviceList& devices) {
  std::string passed_over;
  for (int index = 0; index < std::ssize(devices.gpus); ++index) {
    const std::string obstacle = obstacle_to(devices, index);
    if (obstacle.empty()) {
      return {{DeviceKind::cuda, index},
              devices.gpus[index].name,
              "first usable GPU" + (index > 0 ? "; " + passed_over : "")};
    }
    if (passed_over.find(obstacle) == std::string::npos) {
      passed_over += (index > 0 ? "; " : "") + obstacle;
    }
  }
  return the_cpu(devices.gpus.empty() ? devices.why_none : passed_over);
}

}  // namespace

Device parse_device(std::string_view text) {
  if (text == "auto") return {};
  if (text == "cpu") return {DeviceKind::cpu, 0};
  if (text == "cuda") return {DeviceKind::cuda, 0};
  constexpr std::string_view kGpuPrefix = "cuda:";
  if (text.starts_with(kGpuPrefix)) {
    int index = -1;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + kGpuPrefix.size(), end, index);
    if (parsed.ptr == end && index >= 0) return {DeviceKind::cuda, index};
  }
  throw InputError("'" + std::string(text) + "' is not a device: use auto, cpu, cuda or cuda:I");
}

std::string to_string(const Device& device) {
  if (device.kind == DeviceKind::cuda) return "cuda:" + std::to_string(device.index);
  return device.kind == DeviceKind::cpu ? "cpu" : "auto";
}

DeviceChoice choose_device(Device requested) {
  if (requested.kind == DeviceKind::cpu) return the_cpu("requested");
  const cuda::DeviceList devices = cuda::list_devices();
  if (requested.kind == DeviceKind::automatic) return first_usable_device(devices);

  const auto unavailable = [&](const std::string& why) {
    return DeviceError("cannot use " + to_string(requested) + ": " + why +
                       ". Use --device cpu to run without it.");
  };
  if (devices.gpus.empty()) throw unavailable(devices.why_none);
  if (requested.index < 0 || requested.index >= std::ssize(devices.gpus)) {
    throw unavailable("the last GPU is cuda:" + std::to_string(devices.gpus.size() - 1));
  }
  const std::string obstacle = obstacle_to(devices, requested.index);
  if (!obstacle.empty()) throw unavailable(obstacle);
  return {requested, devices.gpus[requested.index].name, "requested"};
}

std::vector<CardInfo> usable_cards() {
  const cuda::DeviceList devices = cuda::list_devices();
  std::vector<CardInfo> usable;
  for (int index = 0; index < std::ssize(devices.gpus); ++index) {
    const cuda::Gpu& gpu = devices.gpus[index];
    if (gpu.obstacle.empty()) usable.push_back({index, gpu.name, gpu.uuid});
  }
  return usable;
}

}  // namespace rldecon
