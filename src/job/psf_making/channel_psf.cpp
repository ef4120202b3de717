#include "src/job/psf_making/channel_psf.hpp"

#include <fmt/ranges.h>

namespace rldecon::job {

double WidthUnits::unit(int axis) const {
  return calibrated_ ? std::array{voxel_.z, voxel_.y, voxel_.x}[axis].value_or(0) : 1;
}

Json WidthUnits::json(const psf::Lengths& widths) const {
  Json listed;
  for (int axis = 0; axis < 3; ++axis) {
    const double width = widths[axis] * unit(axis);
    listed.push_back(width > 0 ? Json(width) : Json());
  }
  return listed;
}

std::string WidthUnits::text(const psf::Lengths& widths, const psf::Lengths& deviations) const {
  std::vector<std::string> parts;
  for (int axis = 0; axis < 3; ++axis) {
    if (widths[axis] * unit(axis) == 0) continue;
    parts.push_back(fmt::format("{} {:.3g}", "zyx"[axis], widths[axis] * unit(axis)));
    if (deviations[axis] > 0)
      parts.back() += fmt::format(" +- {:.2g}", deviations[axis] * unit(axis));
  }
  if (parts.empty()) return "FWHM unknown";
  return fmt::format("FWHM {} {}", fmt::join(parts, ", "), calibrated_ ? "um" : "voxels");
}

ChannelPsf measured_psf(Stack samples, const WidthUnits& units, Point shift) {
  const auto kept = std::make_shared<Stack>(std::move(samples));
  const Point top = middle_of(kept->shape()) + shift;
  const psf::Lengths widths =
      lies_in(kept->shape(), top) ? psf::half_widths(*kept, top) : psf::Lengths{};
  const auto read = [kept](Index z, std::span<float> plane) {
    std::ranges::copy(kept->view().plane(z), plane.begin());
  };
  return {{kept->shape(), read}, Json{{units.key(), units.json(widths)}}, units.text(widths)};
}

PlaneSource in_shape(PlaneSource psf, Shape shape) {
  if (psf.shape == shape) return psf;
  const auto read = [psf, shape](Index z, std::span<float> plane) {
    const Point corner = middle_of(psf.shape) - middle_of(shape);
    std::ranges::fill(plane, 0.0F);
    if (!lies_in(psf.shape, {z + corner.z, 0, 0})) return;
    Stack own({1, psf.shape.height, psf.shape.width});
    psf.read(z + corner.z, own.mutable_view().samples());
    for_each_point({{}, own.shape()}, [&](Point at) {
      const Point to{0, at.y - corner.y, at.x - corner.x};
      if (lies_in(shape, to)) plane[to.y * shape.width + to.x] = own.view()(0, at.y, at.x);
    });
  };
  return {shape, read};
}

}  // namespace rldecon::job
