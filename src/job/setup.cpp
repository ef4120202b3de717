#include "src/job/setup.hpp"

#include <future>

#include "src/base/box.hpp"
#include "src/base/host_memory.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/job/record.hpp"
#include "src/job/scale.hpp"

namespace rldecon::job {
namespace {

std::vector<DeviceChoice> start_devices(const std::vector<Device>& devices, bool dry_run) {
  std::vector<DeviceChoice> choices;
  for (const Device& asked : devices) {
    const Device device = choices.emplace_back(choose_device(asked)).device;
    if (device.kind == DeviceKind::cuda && !dry_run) cuda::warm_up(device.index);
  }
  return choices;
}

Resources resources_of(const Job& job, const std::vector<DeviceChoice>& devices) {
  Resources resources{.tile_margin = job.tile_margin};
  for (const DeviceChoice& choice : devices) resources.devices.push_back(choice.device);
  if (job.memory) {
    resources.limit = {*job.memory, *job.memory};
  } else if (const std::optional<std::size_t> machine = host_memory_limit()) {
    // The rest is for the system, and for the pages of the files being written.
    resources.limit.host = *machine / 10 * 9;
  }
  return resources;
}

}  // namespace

Setup set_up(Job job, Monitor& monitor) {
  // CUDA takes a second to start, which it does while the inputs are read.
  auto starting = std::async(std::launch::async, start_devices, job.devices, job.dry_run);
  // A run that was begun goes on with the PSFs that it had.
  job.trusts_psf_order =
      !job.psf_order.empty() || job.earlier_choices || (job.resume && !job.automatic);
  Choices choices = choose_reading(job, monitor);
  Inputs inputs = open_inputs(job, monitor);
  std::vector<DeviceChoice> devices = starting.get();
  Resources resources = resources_of(job, devices);

  choose(job, inputs, resources, choices, monitor);
  const PlanOutline outline =
      fitted_outline(job, inputs, inputs.usual, devices.front().device, monitor);
  require_volumes_fit(inputs.spec, inputs.usual, outline);
  if (inputs.spec.image("init") != nullptr) {
    const Point corner =
        corner_in_volume(inputs.spec, "init", inputs.usual.dimensions.volume, outline);
    inputs.spec.images.at("init").cut_to({-corner, outline.volume});
  }
  resources.reader_bytes = inputs.recording.reader_bytes() + inputs.side_reader_bytes;
  for (const Psf& psf : inputs.spec.psfs) resources.reader_bytes += psf.reader_bytes;

  Setup setup{std::move(job),       std::move(inputs),  std::move(devices),
              std::move(resources), std::move(choices), outline};
  setup.job.write.scale = choose_scale(setup, monitor);
  setup.parameters = run_parameters(setup.job, setup.inputs.spec);
  require_expected(setup);
  return setup;
}

}  // namespace rldecon::job
