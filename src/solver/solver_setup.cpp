#include "src/solver/solver_setup.hpp"

#include <numeric>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/measurement.hpp"

namespace rldecon {
namespace {

/// No convolver pads a volume's height or width by more.
constexpr Index kLargestPadding = 32;

std::vector<float> for_each_slice(const std::vector<double>& gains, Index depth, bool inverse) {
  std::vector<float> factors;
  for (const double gain : gains) {
    factors.insert(factors.end(), depth, static_cast<float>(inverse && gain > 0 ? 1 / gain : gain));
  }
  return factors;
}

/// Without any of these, every voxel's light lands on pixels in the fit, and A'M is 1.
bool shares_weights(const Geometry& geometry, const Options& options) {
  return (geometry.boundary == Boundary::pad || has_mask(options) || has_support(options)) &&
         !weighs_each_frame(options);
}

bool may_hide_voxels(const Options& options) { return has_mask(options) || options.ignore_zeros; }

}  // namespace

Workload workload_of(const Geometry& geometry, const Options& options, bool on_host, int batch) {
  const Shape box = geometry.box();
  const Shape frame = geometry.frame();
  const Shape padded{box.depth, box.height + kLargestPadding, box.width + kLargestPadding};
  const Method method = method_of(options);
  const int own_volumes = 1 + int{weighs_each_frame(options)} + int{method != Method::plain} +
                          int{options.tv_weight > 0};
  const int shared_volumes = int{shares_weights(geometry, options)} +
                             int{weighs_each_frame(options) && may_hide_voxels(options)};
  const std::size_t own_bytes = Measurement::bytes(frame, options, on_host) +
                                ModelImage::bytes(geometry) + sizeof(kernels::FitState) +
                                (method == Method::fast ? float_bytes(frame.size()) : 0);
  const std::size_t shared_bytes =
      Calibration::bytes(frame, options) + (options.field ? float_bytes(frame.size()) : 0) +
      (on_host ? 0 : float_bytes(VolumePort::staging_size(geometry, options.overlap_transfers))) +
      (has_support(options) ? float_bytes(padded.size()) : 0) +
      float_bytes(2 * geometry.kernels * box.depth) + 2 * DeviceArray<double>::bytes_of(1);
  return {.kernels = geometry.kernels,
          .grid = geometry.grid(),
          .box = box,
          .image = geometry.image(),
          .solver_volumes = shared_volumes + batch * own_volumes,
          .solver_bytes = shared_bytes + batch * own_bytes,
          .views = geometry.views,
          .wraps = geometry.boundary == Boundary::wrap,
          .batch = batch};
}

SolverSetup::SolverSetup(const Engine& engine, Geometry its_geometry, const Options& options,
                         const std::vector<double>& kernel_gains)
    : device(*engine.device),
      convolver(*engine.convolver),
      geometry(std::move(its_geometry)),
      layout(convolver.layout()),
      model(options.psf.model),
      convention(options.psf.convention),
      method(method_of(options)),
      mean_gain(std::reduce(kernel_gains.begin(), kernel_gains.end()) /
                static_cast<double>(kernel_gains.size())),
      tv_weight(options.tv_weight),
      tracks_divergence(options.track_divergence || method == Method::momentum),
      overlaps_uploads(options.overlap_uploads),
      limits_weights(may_hide_voxels(options)),
      calibration(device, geometry, options),
      port(device, layout, geometry, options),
      gains(device, for_each_slice(kernel_gains, geometry.box().depth, /*inverse=*/false)),
      inverse_gains(device, for_each_slice(kernel_gains, geometry.box().depth, /*inverse=*/true)),
      weight(device, shares_weights(geometry, options) ? layout.size() : 0),
      uniform_light(device,
                    std::vector{sum_of(kernel_gains) * static_cast<double>(geometry.box().size())}),
      largest_boost(device, 1) {
  if (has_support(options)) confine_to_support(options);
  if (options.field) {
    std::vector<float> inside;
    for_each_point({{}, geometry.frame()},
                   [&](Point at) { inside.push_back(lies_in(*options.field, at) ? 1 : 0); });
    field = {device, inside};
  }
  if (limits_weights) unmasked_sensitivity_ = {device, layout.size()};
  if (!weight) return;
  ModelImage image(device, geometry, pixels());
  weigh_voxels({calibration.usable(), 1}, {.level = 1}, image, weight.data(), uniform_light.data());
  // No solver has its arrays yet, so this too has added nothing to the plan's memory.
  unmasked_sensitivity_ = {};
}

kernels::Extent SolverSetup::pixels() const {
  return geometry.direct() ? convolver.reach() : extent_of(geometry.frame());
}

void SolverSetup::confine_to_support(const Options& options) {
  const Shape box = geometry.box();
  support = {device, box.depth * layout.bands_per_slice * layout.band_size};
  const Point corner = geometry.point(&GridAxis::box_start);
  const kernels::VolumeWindow whole = port.window_on({corner - geometry.output.corner, box});
  for (Index z = 0; z < box.depth; ++z) {
    const Stack plane = stack_of({corner + Point{z, 0, 0}, {1, box.height, box.width}},
                                 [&](Point at) { return in_support(options, at); });
    port.write_plane({.window = whole, .volume = support.data()}, z, plane.view().data);
  }

  // No solver has its arrays yet, so these add nothing to the plan's memory.
  const DeviceArray<float> uniform(device, layout.size());
  const DeviceArray<double> brightest(device, 1);
  ModelImage image(device, geometry, pixels());
  device.map(kernels::Fill{uniform.data(), layout.band_size, 1}, stored_extent());
  invert_sensitivity(uniform.data());
  device.map(kernels::FillActive{layout, uniform.data(), gains.data(), 1, uniform.data()},
             stored_extent());
  convolver.project_batch(std::array{Operands{image.for_convolver(), {uniform.data()}}});
  image.from_convolver({}, brightest.data());
  calibration.drop_unlit(image.on_frame(), brightest.data());
}

void SolverSetup::invert_sensitivity(float* sensitivity) const {
  device.map(
      kernels::SensitivityToWeight{layout, support.data(),
                                   geometry.box().depth * layout.bands_per_slice, sensitivity},
      stored_extent());
}

void SolverSetup::weigh_voxels(kernels::ImageOrLevel seen, kernels::ImageOrLevel filled,
                               ModelImage& image, float* target, double* light) const {
  device.map(kernels::KeepSeen{{.level = 1}, seen, image.on_frame(), image.pixels().columns},
             image.pixels());
  image.to_convolver();
  convolver.back_project(image.for_convolver(), target);
  invert_sensitivity(target);
  device.reduce(kernels::UniformLight{layout, target, gains.data()}, stored_extent(), light);
  if (!limits_weights) return;

  device.map(kernels::Unmask{seen,
                             {calibration.mask(), 1},
                             filled,
                             {calibration.lit(), 1},
                             image.on_frame(),
                             image.pixels().columns},
             image.pixels());
  image.to_convolver();
  convolver.back_project(image.for_convolver(), unmasked_sensitivity_.data());
  device.reduce(kernels::LimitWeight{unmasked_sensitivity_.data(), target, layout.band_size},
                stored_extent(), largest_boost.data());
}

}  // namespace rldecon
