#pragma once

#include "src/job/choosing/choices.hpp"
#include "src/job/schedule.hpp"

namespace rldecon::job {

/// A job with its inputs open, and all decided that its numbers depend on.
struct Setup {
  /// With a value in place of each `auto`.
  Job job;
  Inputs inputs;
  std::vector<DeviceChoice> devices;
  Resources resources;
  Choices choices;
  /// For the usual input.
  PlanOutline outline;
  Json parameters;
};

/// Opens the inputs, finds the devices and makes the choices. It writes nothing. Throws InputError,
/// DeviceError and OutOfMemory.
Setup set_up(Job job, Monitor& monitor);

}  // namespace rldecon::job
