#include "src/solver/model_image.hpp"

#include "src/base/arithmetic.hpp"

namespace rldecon {
namespace {

using kernels::kNoSource;

/// 1 or 2, since neither the box nor the PSF is longer than a frame that wraps.
int fold_count(const GridAxis& axis) {
  return static_cast<int>(divide_rounding_up(axis.image, axis.frame));
}

/// For each frame pixel, the image pixel of one fold that lands on it.
std::vector<int> image_sources(const GridAxis& axis, int fold) {
  std::vector<int> sources(axis.frame, kNoSource);
  for (Index i = 0; i < axis.frame; ++i) {
    const Index source = wrapped(i - axis.image_start, axis.frame) + fold * axis.frame;
    if (source < axis.image) sources[i] = static_cast<int>(source);
  }
  return sources;
}

/// For each image pixel, the frame pixel whose ratio it back-projects.
std::vector<int> frame_sources(const GridAxis& axis) {
  std::vector<int> sources(axis.image);
  for (Index g = 0; g < axis.image; ++g) {
    sources[g] = static_cast<int>(wrapped(g + axis.image_start - axis.ratio_roll, axis.frame));
  }
  return sources;
}

/// Writes a row of the source for each pair of a slice and a row, into every `step`th place.
void combine_into_rows(const std::vector<int>& slices, const std::vector<int>& rows,
                       Index source_height, int* target, int step) {
  for (const int z : slices) {
    for (const int y : rows) {
      *target =
          z == kNoSource || y == kNoSource ? kNoSource : static_cast<int>(z * source_height + y);
      target += step;
    }
  }
}

}  // namespace

ModelImage::ModelImage(ComputeDevice& device, const Geometry& geometry, kernels::Extent pixels)
    : device_(device),
      frame_(geometry.frame()),
      pixels_(pixels),
      image_shape_(geometry.image()),
      image_(device, image_shape_.size()) {
  if (geometry.direct()) return;
  const auto& [z, y, x] = geometry.axes;
  folded_ = {device, frame_.size()};

  row_folds_ = fold_count(z) * fold_count(y);
  std::vector<int> rows((z.frame * y.frame + 1) * row_folds_);
  for (int fold = 0; fold < row_folds_; ++fold) {
    combine_into_rows(image_sources(z, fold / fold_count(y)),
                      image_sources(y, fold % fold_count(y)), y.image, rows.data() + fold,
                      row_folds_);
  }
  image_rows_ = {device, rows};
  image_columns_ = {device, image_sources(x, 0)};
  if (fold_count(x) > 1) folded_image_columns_ = {device, image_sources(x, 1)};

  rows.resize(z.image * y.image);
  combine_into_rows(frame_sources(z), frame_sources(y), y.frame, rows.data(), 1);
  frame_rows_ = {device, rows};
  frame_columns_ = {device, frame_sources(x)};
}

std::size_t ModelImage::bytes(const Geometry& geometry) {
  if (geometry.direct()) return float_bytes(geometry.image().size());
  const auto& [z, y, x] = geometry.axes;
  const Index tables = 4 * (z.frame * y.frame + 1) + z.image * y.image + 2 * x.frame + x.image;
  return float_bytes(geometry.image().size() + geometry.frame().size()) +
         DeviceArray<int>::bytes_of(tables);
}

void ModelImage::from_convolver(kernels::ImageOrLevel background, double* maximum) {
  const auto width = static_cast<int>(frame_.width);
  if (!folded_) {
    device_.reduce(kernels::AddBackground{background, image_.data(), width}, pixels_, maximum);
    return;
  }
  device_.reduce(
      kernels::GatherModel{image_.data(), static_cast<int>(image_shape_.width), image_rows_.data(),
                           row_folds_, image_columns_.data(), folded_image_columns_.data(),
                           background, folded_.data(), width},
      extent_of(frame_), maximum);
}

void ModelImage::to_convolver() {
  if (!folded_) return;
  device_.map(kernels::CopyImage{folded_.data(), static_cast<int>(frame_.width), frame_rows_.data(),
                                 frame_columns_.data(), image_.data(),
                                 static_cast<int>(image_shape_.width)},
              extent_of(image_shape_));
}

}  // namespace rldecon
