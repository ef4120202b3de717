#include "src/job/planner/plan_spec.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/measure/field_stop.hpp"
#include "src/measure/haze.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/plan_internals.hpp"

namespace rldecon::job {
namespace {

/// The smallest centred box that holds the field or else the support, and whose side is a multiple
/// of `step`.
Box box_around_support(const Options& options, Shape frame, Index step) {
  const Box support =
      support_box(options.field ? Options{.support = *options.field} : options, frame).value();
  for (Index side = step;; side += step) {
    Box box = centred_box(frame, side);
    box.shape.depth = frame.depth;
    std::optional<Box> both = box;
    enclose(both, support);
    if (both == box) return box;
  }
}

/// A channel's options, which view images that are put in `images`.
/// Without `with_samples`, a plane of ones stands in for the mask and the background. That does
/// for an outline, and they may be as large as a stack that does not fit in memory.
Options load_options(const PlanSpec& spec, Index channel, const Box& region, bool with_samples,
                     std::deque<Stack>& images) {
  Options options = spec.options_of(channel);
  const bool copies = spec.psfs[channel].copies;
  const auto ones = [&]() -> StackView {
    Stack& plane = images.emplace_back(Shape{1, region.shape.height, region.shape.width});
    std::ranges::fill(plane.mutable_view().samples(), 1.0F);
    return plane;
  };
  if (options.crop && !spec.crops_depth) options.crop->shape.depth = region.shape.depth;
  for (const auto& [name, image] : spec.images) {
    const auto attach = option_named(name).attach;
    if (attach == nullptr || (name == "support" ? spec.tiled_stack.has_value() : copies)) continue;
    // The support decides the outline.
    const bool read = with_samples || name == "support";
    attach(options, read ? images.emplace_back(image.read(channel, region)).view() : ones());
  }
  if (const std::vector<float>& grid = spec.by_channel[channel].background_grid; !grid.empty()) {
    options.background =
        with_samples ? images.emplace_back(measure::smooth_surface(grid, region.shape)) : ones();
  }
  if (!spec.field_stop.empty() && !copies) {
    options.mask = !with_samples ? ones()
                                 : images.emplace_back(measure::within_discs(
                                       options.mask ? *options.mask : ones(), spec.field_stop));
  }
  if (spec.box_step > 0 && !options.crop && !spec.tiled_stack && has_support(options))
    options.crop = box_around_support(options, region.shape, spec.box_step);
  if (spec.tiled_stack) {
    options.camera.hot_pixels = hot_pixels_in(options.camera, region, *spec.tiled_stack);
    // For the memory estimate, every tile is assumed to have masked pixels.
    if (!with_samples && has_mask(spec.options) && !options.mask) options.mask = ones();
  }
  if (spec.tiled_stack && spec.has_support()) {
    // The tile that takes most memory lies wholly within the support.
    options.support =
        with_samples ? images.emplace_back(spec.tile_support(channel, region)).view() : ones();
  }
  return options;
}

}  // namespace

void read_periodic(Shape whole, const ReadBox& read, Point corner, MutableStackView box) {
  for (Index z = 0; z < box.shape.depth; ++z) {
    Shape piece;
    for (Index y = 0; y < box.shape.height; y += piece.height) {
      for (Index x = 0; x < box.shape.width; x += piece.width) {
        const Point from{wrapped(corner.z + z, whole.depth), wrapped(corner.y + y, whole.height),
                         wrapped(corner.x + x, whole.width)};
        piece = {1, std::min(box.shape.height - y, whole.height - from.y),
                 std::min(box.shape.width - x, whole.width - from.x)};
        if (piece.width == box.shape.width) {
          read(from, {&box(z, y, 0), piece});
          continue;
        }
        Stack rows(piece);
        read(from, rows.mutable_view());
        for (Index row = 0; row < piece.height; ++row) {
          std::copy_n(&rows.view()(0, row, 0), piece.width, &box(z, y + row, x));
        }
      }
    }
  }
}

Box centred_box(Shape frame, Index side) {
  const Shape shape{1, std::min(side, frame.height), std::min(side, frame.width)};
  return {{0, frame.height / 2 - shape.height / 2, frame.width / 2 - shape.width / 2}, shape};
}

void SideImage::average_dark_frames(Camera& camera, bool keeps_noise) {
  auto means = std::make_shared<std::vector<Stack>>();
  // The channels share one read noise, which is the largest.
  float noise = camera.read_noise;
  for (Index channel = 0; channel < channels_; ++channel) {
    means->push_back(take_dark_frames(planes(channel), camera, keeps_noise));
    noise = std::max(noise, camera.read_noise);
  }
  camera.read_noise = noise;
  means_ = std::move(means);
}

Shape SideImage::shape() const { return means_ ? means_->front().shape() : shape_; }

void SideImage::require_fit(Shape frame) const {
  if (shape() == shape_within(frame)) return;
  throw InputError(option_->flag() + " " + name() + ": its shape is " + to_string(shape()) +
                   ", but the frame's is " + to_string(frame));
}

void SideImage::cut_to(const Box& box) {
  if (box == Box{{}, shape_}) return;
  read_ = [read = read_, shape = shape_, box](Index channel, Point corner, MutableStackView part) {
    Stack plane({1, shape.height, shape.width});
    for (Index z = 0; z < part.shape.depth; ++z) {
      read(channel, {box.corner.z + corner.z + z, 0, 0}, plane.mutable_view());
      for_each_point({{}, {1, part.shape.height, part.shape.width}}, [&](Point at) {
        const Point from{0, box.corner.y + corner.y + at.y, box.corner.x + corner.x + at.x};
        part(z, at.y, at.x) = lies_in(plane.shape(), from) ? sample_at(plane, from) : 0;
      });
    }
  };
  shape_ = box.shape;
}

PlaneSource SideImage::planes(Index channel) const {
  return {
      shape_,
      [read = read_, own = channel % channels_, shape = shape_](Index z, std::span<float> plane) {
        read(own, {z, 0, 0}, {plane.data(), {1, shape.height, shape.width}});
      },
      name_};
}

Shape SideImage::shape_within(Shape region) const {
  return {shape().depth == 1 ? 1 : region.depth, region.height, region.width};
}

Stack SideImage::read(Index channel, const Box& region) const {
  if (means_) {
    const StackView mean = (*means_)[channel % channels_];
    return stack_of({region.corner, shape_within(region.shape)}, [&](Point at) {
      return mean(0, wrapped(at.y, mean.shape.height), wrapped(at.x, mean.shape.width));
    });
  }
  Stack part(shape_within(region.shape));
  read_periodic(shape_, std::bind_front(read_, channel % channels_), region.corner,
                part.mutable_view());
  return part;
}

PlanSpec::PlanSpec(Job& job, std::vector<Psf> its_psfs, std::map<std::string, SideImage> its_images,
                   Monitor& monitor)
    : psfs(std::move(its_psfs)),
      images(std::move(its_images)),
      crops_depth(job.crops_depth),
      warm_start(job.warm_start) {
  for (Index channel = 0; Psf & psf : psfs) {
    const Job own = job.of_channel(channel++, channels());
    if (psf.spectrum) {
      refuse_contradictions(own, *psf.spectrum);
      require(own.psf_roll == Point{}, "--psf-roll: " + psf.name + " is a spectrum file");
      psf.spectrum = polling(*psf.spectrum, monitor);
    }
    psf.options = psf.spectrum ? psf.spectrum->options
                  : psf.copies ? PsfOptions{.model = own.options.psf.model}
                               : own.psf_options(psf.shape.depth);
    psf.planes = polling(measure::rolled(psf.planes, own.psf_roll), monitor);
    psf.lit = std::async(std::launch::deferred, lit_part, psf.planes, psf.options);
    psf.sparse = std::make_shared<std::optional<Psf::Sparse>>();
    if (psf.options.model == model()) continue;
    throw InputError(psf.name + " is for --model " + to_string(psf.options.model) + ", but " +
                     psfs.front().name + " for " + to_string(model()));
  }
  // A plan would find these faults only when it came to each frame.
  check_run_options(job.run, psfs.front().options, true);
  if (warm_start) check_run_options({.start = WarmStart{}}, psfs.front().options, true);
  if (images.contains("offset") && images.at("offset").shape().depth > 1)
    images.at("offset").average_dark_frames(job.options.camera, job.given.contains("read_noise"));
  take_options(job);
}

void PlanSpec::require_images_fit(Shape frame) const {
  for (const auto& [name, side] : images) {
    if (side.goes_with_frames()) side.require_fit(frame);
  }
}

void PlanSpec::take_options(const Job& job) {
  options = job.options;
  options.overlap_transfers = !job.output.empty();
  run = job.run;
  box_step = job.box_step;
  field_stop = job.field_stop;
  by_channel.clear();
  for (Psf& psf : psfs) {
    const Job own = job.of_channel(std::ssize(by_channel), channels());
    by_channel.push_back(
        {own.options.camera, own.options.background, own.background_grid, own.run.iterations});
    if (psf.copies) {
      by_channel.back() = {};
      // Each frame is its own start.
      options.batch = 1;
    }
    if (psf.spectrum || psf.copies) continue;
    psf.options.trim = options.psf.trim;
    // One that was resampled has its background and origin built in.
    if (psf.asked_options) {
      psf.asked_options->trim = options.psf.trim;
      continue;
    }
    psf.options.background = own.options.psf.background;
    if (psf.options.origin == own.options.psf.origin) continue;
    psf.options.origin = own.options.psf.origin;
    psf.lit = std::async(std::launch::deferred, lit_part, psf.planes, psf.options);
  }
}

Options PlanSpec::options_of(Index channel) const {
  Options own = options;
  own.psf = psfs[channel].options;
  own.camera = by_channel[channel].camera;
  own.background = by_channel[channel].background;
  if (psfs[channel].copies) {
    own.saturation.reset();
    own.ignore_zeros = false;
    own.warn = own.warn_of_frame = nullptr;
  }
  return own;
}

RunOptions PlanSpec::run_of(Index channel) const {
  RunOptions own = run;
  own.iterations = by_channel[channel].iterations;
  return own;
}

RunOptions PlanSpec::copying(const Plan& plan, StackView frame) {
  const PlanOutline outline = plan.outline();
  const auto read = [=](Index z, std::span<float> plane) {
    const auto [first, top, left] = outline.corner;
    for (Index y = 0; y < outline.volume.height; ++y)
      std::copy_n(&frame(first + z, top + y, left), outline.volume.width,
                  &plane[y * outline.volume.width]);
  };
  std::vector<float> plane(outline.volume.plane_size());
  for (Index z = 0; z < outline.volume.depth; ++z) {
    read(z, plane);
    if (std::ranges::max(plane) > 0)
      return {.iterations = 0, .start = PlaneSource{outline.volume, read, "the frame"}};
  }
  // A start needs some light. Without any, one iteration gives the zeros.
  return {.iterations = 1};
}

Stack PlanSpec::tile_support(Index channel, const Box& region) const {
  if (const SideImage* support = image("support")) return support->read(channel, region);
  const Shape stack = tiled_stack.value_or(region.shape);
  return stack_of({region.corner, {1, region.shape.height, region.shape.width}}, [&](Point at) {
    return in_support(options, {0, wrapped(at.y, stack.height), wrapped(at.x, stack.width)});
  });
}

void PlanSpec::check_planes(StackView planes, Index channel, Index first,
                            const std::string& what) const {
  const SideImage* mask = image("mask");
  const Shape shape{1, planes.shape.height, planes.shape.width};
  Stack slice;
  Index slice_read = -1;
  check_finite(planes, what, first, 1, [&](Index i) {
    if (mask == nullptr) return false;
    const Index z = first + i / shape.size();
    if (std::exchange(slice_read, z) != z) slice = mask->read(channel, {{z, 0, 0}, shape});
    return slice.view().data[i % shape.size()] == 0;
  });
}

Box PlanSpec::kernel_part(const Psf& psf, Shape frame, Boundary boundary) const {
  const bool trimmed =
      !psf.spectrum && !cache && border_matters(psf.shape, psf.options, frame, boundary);
  return trimmed ? psf.lit.get() : whole_kernel(psf.shape, psf.options);
}

PlanOutline PlanSpec::outline(Shape frame) const {
  PlanOutline largest;
  for (Index channel = 0; channel < channels(); ++channel) {
    const Psf& psf = psfs[static_cast<std::size_t>(channel)];
    std::deque<Stack> viewed;
    const Options loaded = load_options(*this, channel, {{}, frame}, false, viewed);
    check_options(psf.shape, frame, loaded);
    const KernelSurvey kernels =
        survey_kernels(psf, kernel_part(psf, frame, options.boundary), frame, loaded);
    const PlanOutline own = PlanInternals::outline(kernels, frame, loaded);
    if (channel > 0 && Box{own.corner, own.volume} != Box{largest.corner, largest.volume}) {
      throw InputError(psf.name + " gives a volume of " + to_string(own.volume) +
                       ", but the first channel's is " + to_string(largest.volume) +
                       ". Run the channels separately, with --channel.");
    }
    const Index views = std::max(own.views, largest.views);
    const int batch = std::max(own.batch, largest.batch);
    if (own.bytes >= largest.bytes) largest = own;
    largest.views = views;
    largest.batch = batch;
  }
  return largest;
}

Plan PlanSpec::make_plan(Index channel, const Box& region) const {
  std::deque<Stack> viewed;
  const Options loaded = load_options(*this, channel, region, true, viewed);
  const Psf& psf = psfs[static_cast<std::size_t>(channel)];
  return plan_with(psf, kernel_part(psf, region.shape, options.boundary), region.shape, loaded,
                   cache);
}

}  // namespace rldecon::job
