#include "src/c_api/arguments.hpp"

#include <algorithm>

#include "src/base/stack_checks.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/solver/camera.hpp"

namespace rldecon::c_api {
namespace {

Point point_from(rldecon_point point) { return {point.z, point.y, point.x}; }

template <NamedChoice Choice>
void take_choice(const char* word, const std::string& name, Choice& choice) {
  if (word != nullptr) choice = with_context(name, [&] { return parse_choice<Choice>(word); });
}

void allow_one(std::initializer_list<bool> set, const std::string& names) {
  if (std::ranges::count(set, true) > 1) throw InputError("set only one of " + names);
}

}  // namespace

void check_version(std::int32_t version, const std::string& name) {
  if (version < 1) throw InputError(name + ".version is not set: set it to RLDECON_API_VERSION");
  if (version > RLDECON_API_VERSION) {
    throw InputError(name + ".version is " + std::to_string(version) + ", but rldecon " +
                     std::string(rldecon::version()) + " knows only up to " +
                     std::to_string(RLDECON_API_VERSION) + ". Install a newer one.");
  }
}

std::optional<int> gpu_of(const float* data, rldecon_memory memory, const std::string& name) {
  if (data == nullptr) throw InputError(name + " has no data: its pointer is null");
  if (memory == RLDECON_HOST) return std::nullopt;
  if (memory != RLDECON_CARD) {
    throw InputError("the memory of " + name + " is neither RLDECON_HOST nor RLDECON_CARD");
  }
  const std::optional<int> gpu = cuda::gpu_holding(data);
  if (!gpu) throw InputError(name + " is marked RLDECON_CARD, but no GPU holds it");
  return gpu;
}

AnyStackView view_of(const rldecon_stack* stack, const std::string& name) {
  const Shape shape = shape_from(required(stack, name).shape);
  check_shape(shape, name);
  if (const auto gpu = gpu_of(stack->data, stack->memory, name)) {
    return CardStackView{*gpu, stack->data, shape};
  }
  return StackView{stack->data, shape};
}

PlanArguments::PlanArguments(const rldecon_options* given) {
  if (given == nullptr) return;
  check_version(given->version, "rldecon_options");
  options.threads = given->threads;
  if (given->device != nullptr) options.device = parse_device(given->device);
  take_choice(given->simd, "simd", options.simd);
  take_choice(given->engine, "engine", options.cuda_engine);
  take_psf_options(*given);
  take_frame_options(*given);
  options.tv_weight = given->tv;
  options.accelerate = given->accelerate != 0;
  if (given->version >= 2 && given->method != nullptr) {
    take_choice(given->method, "method", options.method.emplace());
  }
  if (given->version >= 3) {
    take_choice(given->views, "views", options.views);
    options.batch = given->batch;
    options.psf.trim = given->psf_trim;
    take_camera(*given);
  }
  options.track_divergence = given->track_divergence != 0;
  if (given->warn != nullptr) {
    options.warn = [given](const std::string& line) { given->warn(line.c_str(), given->user); };
  }
}

void PlanArguments::take_psf_options(const rldecon_options& given) {
  PsfOptions& psf = options.psf;
  take_choice(given.model, "model", psf.model);
  take_choice(given.convention, "convention", psf.convention);
  take_choice(given.normalize, "normalize", psf.normalize);

  allow_one({given.psf_background != nullptr, given.psf_background_auto != 0},
            "psf_background and psf_background_auto");
  if (given.psf_background != nullptr) psf.background = *given.psf_background;
  if (given.psf_background_auto != 0) psf.background = Automatic{};

  allow_one({given.psf_origin != nullptr, given.psf_origin_auto != 0},
            "psf_origin and psf_origin_auto");
  if (given.psf_origin != nullptr) psf.origin = point_from(*given.psf_origin);
  if (given.psf_origin_auto != 0) psf.origin = Automatic{};

  if (given.plane_count < 0 || (given.planes != nullptr) != (given.plane_count > 0)) {
    throw InputError("planes needs both its pointer and a plane_count above 0");
  }
  psf.planes.assign(given.planes, given.planes + given.plane_count);
}

void PlanArguments::take_frame_options(const rldecon_options& given) {
  take_choice(given.boundary, "boundary", options.boundary);

  allow_one({given.background != 0, given.background_auto != 0, given.background_image != nullptr},
            "background, background_auto and background_image");
  options.background = given.background;
  if (given.background_auto != 0) options.background = Automatic{};
  if (given.background_image != nullptr) {
    options.background = on_host(given.background_image, "the background");
  }

  allow_one({given.support_disc != nullptr, given.support_image != nullptr},
            "support_disc and support_image");
  if (const rldecon_disc* disc = given.support_disc) {
    options.support = Disc{disc->y, disc->x, disc->radius};
  }
  if (given.support_image != nullptr) options.support = on_host(given.support_image, "the support");

  if (given.mask != nullptr) options.mask = on_host(given.mask, "the mask");
  if (given.saturation != 0) options.saturation = given.saturation;
  if (given.crop != nullptr) {
    options.crop = Box{point_from(given.crop->corner), shape_from(given.crop->shape)};
  }
}

void PlanArguments::take_camera(const rldecon_options& given) {
  allow_one({given.offset != 0, given.offset_image != nullptr}, "offset and offset_image");
  if (given.hot_pixel_count < 0 || (given.hot_pixels != nullptr) != (given.hot_pixel_count > 0))
    throw InputError("hot_pixels needs both its pointer and a hot_pixel_count above 0");
  Camera& camera =
      options.camera = {given.offset, given.gain != 0 ? given.gain : 1, given.read_noise};
  std::vector<Point> hot;
  for (const rldecon_point& at : std::span(given.hot_pixels, given.hot_pixel_count))
    hot.push_back({0, at.y, at.x});
  add_hot_pixels(camera, hot);
  if (given.offset_image == nullptr) return;
  const StackView dark = on_host(given.offset_image, "the offset");
  camera.offset =
      dark.shape.depth == 1
          ? dark
          : copies_.emplace_back(take_dark_frames(planes_of(dark), camera, given.read_noise != 0))
                .view();
}

StackView PlanArguments::on_host(const rldecon_stack* image, const std::string& name) {
  const AnyStackView view = view_of(image, name);
  if (const auto* host = std::get_if<StackView>(&view)) return *host;
  return copies_.emplace_back(read_all(planes_from(view)));
}

RunOptions run_options_from(std::int32_t iterations, const rldecon_run_options* given) {
  RunOptions run{.iterations = iterations};
  if (given == nullptr) return run;
  check_version(given->version, "rldecon_run_options");
  allow_one({given->warm_start != 0, given->init != 0, given->init_volume != nullptr},
            "warm_start, init and init_volume");
  if (given->warm_start != 0) run.start = WarmStart{};
  if (given->init != 0) run.start = given->init;
  if (given->init_volume != nullptr) {
    run.start = start_from(view_of(given->init_volume, "the starting volume"));
  }
  run.stop_tolerance = given->stop;
  if (given->progress != nullptr) {
    run.progress = [given](int done, int total) {
      return given->progress(done, total, given->user) == 0;
    };
  }
  return run;
}

}  // namespace rldecon::c_api
