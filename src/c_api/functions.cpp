// The functions of rldecon.h. Every exception ends in status_of.
#include <cstddef>
#include <cstring>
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
  std::vector<rldecon::FrameOutcome> outcomes;
  std::optional<rldecon::Stack> fetched;
};

namespace rldecon::c_api {
namespace {

rldecon_point point_to_c(Point point) { return {point.z, point.y, point.x}; }

/// Throws InputError for a frame that failed.
void give_result(const FrameOutcome& outcome, rldecon_result* result) {
  if (!outcome.error.empty()) throw InputError(outcome.error);
  if (result == nullptr) return;
  *result = {.version = result->version,
             .iterations = outcome.result.iterations,
             .background = outcome.result.background,
             .saturated_pixels = outcome.result.saturated_pixels,
             .divergence = outcome.result.divergence.data(),
             .divergence_count = std::ssize(outcome.result.divergence)};
}

void give_volume(Plan& plan, Index frame, float* volume, std::int64_t count,
                 rldecon_memory memory) {
  const Shape shape = plan.volume_shape();
  if (count != shape.size()) {
    throw InputError("the buffer holds " + std::to_string(count) + " samples, but a volume of " +
                     to_string(shape) + " has " + std::to_string(shape.size()));
  }
  if (const auto gpu = gpu_of(volume, memory, "the volume")) {
    plan.read_volume(MutableCardStackView{*gpu, volume, shape}, frame);
  } else {
    plan.read_volume(MutableStackView{volume, shape}, frame);
  }
}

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
    const rldecon_plan_info all{
        .version = info->version,
        .threads = plan->engine.threads,
        .volume = {outline.volume.depth, outline.volume.height, outline.volume.width},
        .corner = c_api::point_to_c(outline.corner),
        .psf_origin = c_api::point_to_c(plan->plan.psf_origin()),
        .bytes = static_cast<std::int64_t>(plan->engine.bytes),
        .device = plan->device.c_str(),
        .device_reason = plan->engine.device.reason.c_str(),
        .engine = plan->engine.name.c_str(),
        .views = static_cast<std::int32_t>(outline.views),
        .batch = outline.batch};
    std::memcpy(info, &all, info->version >= 3 ? sizeof all : offsetof(rldecon_plan_info, views));
  });
}

rldecon_status rldecon_plan_run(rldecon_plan* plan, const rldecon_stack* frame, int32_t iterations,
                                const rldecon_run_options* options, rldecon_result* result) {
  return c_api::status_of([&] {
    required(plan, "the plan");
    if (result != nullptr) c_api::check_version(result->version, "rldecon_result");
    const rldecon::RunOptions run = c_api::run_options_from(iterations, options);
    plan->outcomes = plan->plan.run_batch({c_api::view_of(frame, "the frame")}, run);
    c_api::give_result(plan->outcomes.front(), result);
  });
}

rldecon_status rldecon_plan_read_volume(rldecon_plan* plan, float* volume, int64_t count,
                                        rldecon_memory memory) {
  return c_api::status_of(
      [&] { c_api::give_volume(required(plan, "the plan").plan, 0, volume, count, memory); });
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

rldecon_status rldecon_plan_run_batch(rldecon_plan* plan, const rldecon_stack* frames,
                                      int32_t count, int32_t iterations,
                                      const rldecon_run_options* options) {
  std::string failures;
  const rldecon_status status = c_api::status_of([&] {
    required(plan, "the plan").outcomes.clear();
    required(frames, "the array of frames");
    if (count < 1) throw rldecon::InputError("a batch needs at least one frame");
    std::vector<rldecon::AnyStackView> views;
    for (const rldecon_stack& frame : std::span(frames, count)) {
      views.push_back(c_api::view_of(&frame, "frame " + std::to_string(views.size())));
    }
    plan->outcomes = plan->plan.run_batch(views, c_api::run_options_from(iterations, options));
    for (std::size_t i = 0; i < views.size(); ++i) {
      const std::string& error = plan->outcomes[i].error;
      if (error.empty()) continue;
      failures += (failures.empty() ? "frame " : "\nframe ") + std::to_string(i) + ": " + error;
    }
  });
  return failures.empty() ? status : c_api::finish(RLDECON_FRAMES_FAILED, failures);
}

rldecon_status rldecon_plan_read_frame(rldecon_plan* plan, int32_t frame, rldecon_result* result,
                                       float* volume, int64_t count, rldecon_memory memory) {
  return c_api::status_of([&] {
    if (frame < 0 || frame >= std::ssize(required(plan, "the plan").outcomes)) {
      throw rldecon::InputError("the plan's last batch has no frame " + std::to_string(frame));
    }
    if (result != nullptr) c_api::check_version(result->version, "rldecon_result");
    c_api::give_result(plan->outcomes[frame], result);
    c_api::give_volume(plan->plan, frame, volume, count, memory);
  });
}
