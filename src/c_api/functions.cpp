// The functions of rldecon.h. Every exception ends in status_of.
#include <memory>

#include "src/c_api/arguments.hpp"
#include "src/c_api/status.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the C header names it
struct rldecon_plan {
  explicit rldecon_plan(rldecon::Plan made)
      : plan(std::move(made)), engine(plan.engine()), device(to_string(engine.device.device)) {}

  rldecon::Plan plan;
  // What the pointers given to the caller lead into.
  rldecon::EngineInfo engine;
  std::string device;
  rldecon::RunResult result;
  std::optional<rldecon::Stack> fetched;
};

namespace rldecon::c_api {
namespace {

rldecon_point point_to_c(Point point) { return {point.z, point.y, point.x}; }

}  // namespace
}  // namespace rldecon::c_api

namespace c_api = rldecon::c_api;
using c_api::required;

const char* rldecon_last_error(void) { return c_api::last_error.data(); }

const char* rldecon_version(void) { return RLDECON_VERSION; }

rldecon_status rldecon_plan_create(const rldecon_stack* psf, const rldecon_shape* frame,
                                   const rldecon_options* options, rldecon_plan** plan) {
  return c_api::status_of([&] {
    required(plan, "the place for the plan") = nullptr;
    const rldecon::Shape frame_shape = c_api::shape_from(required(frame, "the frame's shape"));
    const rldecon::AnyStackView kernels = c_api::view_of(psf, "the PSF");
    c_api::PlanArguments arguments(options);
    const auto* on_gpu = std::get_if<rldecon::CardStackView>(&kernels);
    if (on_gpu != nullptr && arguments.options.device == rldecon::Device{}) {
      arguments.options.device = {rldecon::DeviceKind::cuda, on_gpu->card};
    }
    *plan = new rldecon_plan({planes_from(kernels), frame_shape, arguments.options});
  });
}

void rldecon_plan_destroy(rldecon_plan* plan) { delete plan; }

rldecon_status rldecon_plan_get_info(const rldecon_plan* plan, rldecon_plan_info* info) {
  return c_api::status_of([&] {
    const rldecon::PlanOutline& outline = required(plan, "the plan").plan.outline();
    c_api::check_version(required(info, "the info").version, "rldecon_plan_info");
    *info = {.version = info->version,
             .threads = plan->engine.threads,
             .volume = {outline.volume.depth, outline.volume.height, outline.volume.width},
             .corner = c_api::point_to_c(outline.corner),
             .psf_origin = c_api::point_to_c(plan->plan.psf_origin()),
             .bytes = static_cast<std::int64_t>(plan->engine.bytes),
             .device = plan->device.c_str(),
             .device_reason = plan->engine.device.reason.c_str(),
             .engine = plan->engine.name.c_str()};
  });
}

rldecon_status rldecon_plan_run(rldecon_plan* plan, const rldecon_stack* frame, int32_t iterations,
                                const rldecon_run_options* options, rldecon_result* result) {
  return c_api::status_of([&] {
    required(plan, "the plan");
    if (result != nullptr) c_api::check_version(result->version, "rldecon_result");
    const rldecon::RunOptions run = c_api::run_options_from(iterations, options);
    plan->result = std::visit([&](const auto& view) { return plan->plan.run(view, run); },
                              c_api::view_of(frame, "the frame"));
    if (result == nullptr) return;
    *result = {.version = result->version,
               .iterations = plan->result.iterations,
               .background = plan->result.background,
               .saturated_pixels = plan->result.saturated_pixels,
               .divergence = plan->result.divergence.data(),
               .divergence_count = std::ssize(plan->result.divergence)};
  });
}

rldecon_status rldecon_plan_read_volume(rldecon_plan* plan, float* volume, int64_t count,
                                        rldecon_memory memory) {
  return c_api::status_of([&] {
    const rldecon::Shape shape = required(plan, "the plan").plan.volume_shape();
    if (count != shape.size()) {
      throw rldecon::InputError("the buffer holds " + std::to_string(count) +
                                " samples, but a volume of " + to_string(shape) + " has " +
                                std::to_string(shape.size()));
    }
    if (const auto gpu = c_api::gpu_of(volume, memory, "the volume")) {
      plan->plan.read_volume(rldecon::MutableCardStackView{*gpu, volume, shape});
    } else {
      plan->plan.read_volume(rldecon::MutableStackView{volume, shape});
    }
  });
}

rldecon_status rldecon_plan_fetch_volume(rldecon_plan* plan, const float** volume) {
  return c_api::status_of([&] {
    required(volume, "the place for the volume") = nullptr;
    std::optional<rldecon::Stack>& fetched = required(plan, "the plan").fetched;
    if (!fetched) fetched = plan->plan.host_stack(plan->plan.volume_shape());
    plan->plan.read_volume(fetched->mutable_view());
    *volume = fetched->view().data;
  });
}
