// The PSF of a z-stack, from a model of the microscope.
#include "src/job/psf_making/channel_psf.hpp"
#include "src/psf/models.hpp"

namespace rldecon::job {
namespace {

/// A PSF is no larger unless --shape says so. The solver's grid grows by its size.
constexpr Shape kLargestPsf{255, 511, 511};

psf::Sampling sampling_of(const PsfRequest& request, const io::Hyperstack* like, Monitor& monitor) {
  psf::Sampling sampling{.largest = kLargestPsf,
                         .team = {Team(request.threads()), [&monitor] { monitor.poll(); }}};
  if (const std::optional<Shape> shape = request.shape()) {
    sampling.largest = *shape;
    sampling.exact = true;
  } else if (like != nullptr) {
    // Light from farther away misses the stack.
    const Shape stack = like->dimensions().volume;
    sampling.largest = {std::min(2 * stack.depth - 1, kLargestPsf.depth),
                        std::min(2 * stack.height - 1, kLargestPsf.height),
                        std::min(2 * stack.width - 1, kLargestPsf.width)};
    if (stack.depth == 1 && like->dimensions().frames > 1) {
      monitor.note(like->info().name + " labels its planes as time points, so the PSF is " +
                   "2D. If they are slices, say so with --axes, as in --axes ZYX.");
    }
  } else if (!request.has("z_step") && request.values.value("fwhm", Json()).size() == 2) {
    sampling.largest.depth = 1;
  }
  check_optics(request, sampling.largest.depth == 1, like);
  const io::VoxelSize voxel = request.voxel_size();
  sampling.voxel = {voxel.z.value_or(1), *voxel.y, *voxel.x};
  return sampling;
}

psf::Microscope microscope_of(const PsfRequest& request, Monitor& monitor) {
  const auto micrometres = [&](const char* name) {
    return request.has(name) ? std::optional(*request.number(name) / 1e3) : std::nullopt;
  };
  const psf::Objective lens = objective_of(request);
  if (lens.depth > 0 && !request.has("sample_index"))
    monitor.warn("--depth changes nothing without --sample-index");
  if (lens.sample_index != lens.index && !request.has("depth"))
    monitor.warn("--sample-index causes no aberration at the coverslip. Give --depth too.");
  return {.lens = lens,
          .emission = *micrometres("wavelength"),
          .excitation = micrometres("excitation"),
          .pinhole = request.number("pinhole").value_or(0),
          .sheet = request.number("thickness"),
          .flip_z = request.has("flip_z")};
}

/// A length in nanometres, or the size of the camera's own pixels, gives a useless PSF.
void warn_of_units(const psf::Sampling& grid, double depth, double width, Monitor& monitor) {
  const auto compare = [&](const char* flag, double side, double spot) {
    // No microscope samples more coarsely, or more finely.
    if (side < 8 * spot && side > spot / 200) return;
    monitor.warn(
        fmt::format("{} {:g} does not suit a PSF whose width is about {:.2g}. Are all lengths "
                    "but wavelengths in micrometres, in the sample?",
                    flag, side, spot));
  };
  if (grid.largest.depth > 1) compare("--z-step", grid.voxel[0], depth);
  compare("--pixel-size", grid.voxel[2], width);
}

psf::ModelPsf modelled(const PsfRequest& request, const psf::Sampling& grid, Monitor& monitor) {
  if (request.kind == PsfKind::gaussian) {
    const Json& fwhm = request.values.at("fwhm");
    warn_of_units(grid, fwhm.front(), fwhm.back(), monitor);
    return psf::gaussian_psf({fwhm.front(), fwhm[fwhm.size() == 3 ? 1 : 0], fwhm.back()}, grid);
  }
  const psf::Microscope optics = microscope_of(request, monitor);
  warn_of_units(grid, optics.lens.axial_scale(optics.emission),
                optics.emission / (2 * optics.lens.na), monitor);
  return psf::microscope_psf(optics, grid);
}

}  // namespace

psf::Objective objective_of(const PsfRequest& request) {
  const double index = *request.number("index");
  return {*request.number("na"), index, request.number("sample_index").value_or(index),
          request.number("depth").value_or(0)};
}

ChannelPsf psf_from_optics(const PsfRequest& request, const io::Hyperstack* like,
                           Monitor& monitor) {
  psf::ModelPsf made = modelled(request, sampling_of(request, like, monitor), monitor);
  const Shape shape = made.samples.shape();
  const bool spans_stack = like != nullptr &&
                           shape.height >= 2 * like->dimensions().volume.height - 1 &&
                           shape.width >= 2 * like->dimensions().volume.width - 1;
  constexpr double kLeastHeld = 0.8;
  if (made.light_held < kLeastHeld && !spans_stack) {
    monitor.warn(
        fmt::format("the PSF's sides hold only {:.0f}% of the light of its planes, at {}. "
                    "A wider --shape holds more.",
                    100 * made.light_held, to_string(shape)));
  }
  ChannelPsf result = measured_psf(std::move(made.samples), {request.voxel_size(), true});
  result.measured["light_held"] = made.light_held;
  return result;
}

}  // namespace rldecon::job
