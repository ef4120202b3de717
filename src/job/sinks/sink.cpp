#include "src/job/sinks/sink.hpp"

#include <algorithm>

namespace rldecon::job {

void Sink::finish(FrameRecord& record) {
  if (has(record)) return;
  if (record.status != FrameStatus::done) return output_->abandon(record.row);
  output_->commit(record.row, record.input_hash);
}

std::function<float(const Result&)> peak_finder(const Part& part) {
  ComputeDevice& device = PlanInternals::device(part.plan);
  const Shape shape = part.box.shape;
  return [&device, shape,
          projection = std::make_shared<MaximumProjection>(device, shape)](const Result& result) {
    if (result.run) (void)result.run->result();
    const std::shared_ptr<const float> image = projection->queue(result.volume, 0, shape.depth);
    device.synchronize();
    return *std::max_element(image.get(), image.get() + shape.plane_size());
  };
}

void for_each_plane(const Part& part, const Result& result,
                    const std::function<void(Point, StackView)>& use) {
  const auto [corner, shape] = part.box;
  const Shape plane{1, shape.height, shape.width};
  ComputeDevice& device = PlanInternals::device(part.plan);
  // The plan serves its own volume fastest, but a tile's core may reach past that.
  std::optional<MaximumProjection> slices;
  if (part.is_tile) slices.emplace(device, shape);
  Stack own = part.is_tile ? Stack() : part.plan.host_stack(plane);
  for (Index z = 0; z < shape.depth; ++z) {
    const std::shared_ptr<const float> slice =
        slices ? slices->queue(result.volume, z, 1) : nullptr;
    if (slice) {
      device.synchronize();
    } else {
      part.plan.read_plane(z, own.mutable_view().samples(), result.place);
    }
    use({corner.z + z, corner.y, corner.x}, slice ? StackView{slice.get(), plane} : own.view());
  }
}

}  // namespace rldecon::job
