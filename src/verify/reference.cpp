#include "src/verify/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "rldecon/error.hpp"
#include "src/verify/positions.hpp"

namespace rldecon::verify {
namespace {

// The method's constants are repeated here, so that a mistake in the solver's copy shows as a
// difference.
constexpr double kLeastModel = 1e-6;        // of the model's maximum
constexpr double kLeastReach = 1e-3;        // of the brightest pixel that the support lights
constexpr double kLeastSensitivity = 1e-5;  // of the kernel's sum
constexpr double kLeastUnmasked = 0.1;      // of the sensitivity without the mask
constexpr double kBrightestStart = 10;      // times the default
constexpr double kLeastLight = 1e-2;        // of the frame's light, background included
constexpr double kLeastUpdate = 1e-6;       // Only the fast method uses this and the next two.
constexpr double kMostGrowth = 8;
constexpr double kLeastVoxel = 1e-12;  // of the voxel's starting value
constexpr double kForeignStart = 0.5;  // the starting value of tf and flfm

Options checked_for_reference(Options options) {
  if (method_of(options) == Method::momentum || options.tv_weight != 0 ||
      options.psf.background.index() != 0 ||
      std::holds_alternative<Automatic>(options.psf.origin) ||
      std::holds_alternative<Automatic>(options.background)) {
    throw InputError(
        "the float64 reference has no momentum, total variation, PSF background or estimated "
        "values");
  }
  return options;
}

Shape kernel_shape_of(Shape psf, Model model) {
  return {model == Model::volume ? psf.depth : 1, psf.height, psf.width};
}

Shape reference_grid(Shape psf, Shape frame, const Options& options) {
  const Shape kernel = kernel_shape_of(psf, options.psf.model);
  const bool pad =
      options.boundary == Boundary::automatic ? kernel != frame : options.boundary == Boundary::pad;
  if (!pad) return frame;
  return {frame.depth + kernel.depth - 1, frame.height + kernel.height - 1,
          frame.width + kernel.width - 1};
}

/// An image of depth 1 is repeated for every slice of the frame.
float pixel_of(StackView image, Point at) { return image(at.z % image.shape.depth, at.y, at.x); }

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Places `image`, which has the given shape, on `grid`, and rolls it by `shift`.
std::vector<double> rolled_onto(const std::vector<double>& image, Shape shape, Shape grid,
                                Point shift) {
  std::vector<double> result(grid.size());
  for_each_point(shape, [&](Point at) {
    result[index_in(grid, wrapped(moved(at, shift), grid))] += image[index_in(shape, at)];
  });
  return result;
}

void scale_bins(Bins& bins, double factor) {
  for (std::complex<double>& bin : bins) bin *= factor;
}

}  // namespace

/// value(point) on the frame, and 0 on the rest of the grid.
template <class Value>
Reference::Image Reference::on_grid(Value value) const {
  Image result(grid_.size());
  for_each_point(frame_, [&](Point at) { result[index_in(grid_, at)] = value(at); });
  return result;
}

Reference::Reference(const PlaneSource& psf, Shape frame, Options options)
    : options_(checked_for_reference(std::move(options))),
      frame_(frame),
      grid_(reference_grid(psf.shape, frame, options_)),
      output_{{}, frame} {
  prepare_kernels(psf);
  prepare_support();
  if (options_.crop) output_ = *options_.crop;
}

void Reference::prepare_kernels(const PlaneSource& psf) {
  const Shape shape = kernel_shape_of(psf.shape, options_.psf.model);
  std::vector<Index> first_planes = options_.psf.planes;
  if (first_planes.empty()) {
    first_planes.resize(psf.shape.depth / shape.depth);
    std::iota(first_planes.begin(), first_planes.end(), 0);
  }
  Point origin = centered() ? middle_of(shape) : Point{};
  if (const auto* given = std::get_if<Point>(&options_.psf.origin)) origin = *given;

  Stack stored(shape);
  for (const Index first : first_planes) {
    for (Index z = 0; z < shape.depth; ++z) psf.read(first + z, stored.mutable_view().plane(z));
    Image kernel(stored.view().samples().begin(), stored.view().samples().end());
    if (centered()) {
      for (double& value : kernel) value = std::max(value, 0.0);
    }
    kernel_sums_.push_back(sum_of(kernel));
    spectra_.push_back(rfftn(rolled_onto(kernel, shape, grid_, negated(origin)), grid_));
    if (centered()) continue;
    std::ranges::reverse(kernel);
    reversed_spectra_.push_back(rfftn(kernel, grid_));
  }

  Normalize normalize = options_.psf.normalize;
  if (normalize == Normalize::automatic && centered()) normalize = Normalize::plane;
  if (normalize != Normalize::plane && normalize != Normalize::stack) return;
  const double mean_sum = sum_of(kernel_sums_) / static_cast<double>(kernel_sums_.size());
  for (std::size_t k = 0; k < spectra_.size(); ++k) {
    if (kernel_sums_[k] == 0) continue;
    const double factor = 1 / (normalize == Normalize::plane ? kernel_sums_[k] : mean_sum);
    kernel_sums_[k] *= factor;
    scale_bins(spectra_[k], factor);
    if (!centered()) scale_bins(reversed_spectra_[k], factor);
  }
}

void Reference::prepare_support() {
  if (options_.support.index() == 0) return;
  support_ = on_grid([&](Point at) {
    const auto* disc = std::get_if<Disc>(&options_.support);
    if (disc == nullptr) return pixel_of(std::get<StackView>(options_.support), at) != 0;
    const double dy = static_cast<double>(at.y) - disc->y;
    const double dx = static_cast<double>(at.x) - disc->x;
    return dy * dy + dx * dx <= disc->radius * disc->radius;
  });
  Point low{frame_.depth, frame_.height, frame_.width};
  Point high;
  for_each_point(frame_, [&](Point at) {
    if (support_[index_in(grid_, at)] == 0) return;
    low = {std::min(low.z, at.z), std::min(low.y, at.y), std::min(low.x, at.x)};
    high = {std::max(high.z, at.z), std::max(high.y, at.y), std::max(high.x, at.x)};
  });
  output_ = {low, {high.z - low.z + 1, high.y - low.y + 1, high.x - low.x + 1}};
}

void Reference::prepare_weights(StackView frame) {
  const Image zeros =
      on_grid([&](Point at) { return options_.ignore_zeros && pixel_of(frame, at) == 0; });
  blank_ = options_.psf.model == Model::volume ? zeros : Image();
  Image masked =
      on_grid([&](Point at) { return options_.mask && pixel_of(*options_.mask, at) == 0; });
  for (const Point& hot : options_.camera.hot_pixels) {
    for (Index z = 0; z < frame_.depth; ++z) masked[index_in(grid_, {z, hot.y, hot.x})] = 1;
  }
  seen_ = on_grid([&](Point at) {
    return !options_.saturation || !(pixel_of(frame, at) >= *options_.saturation);
  });
  weights_.assign(spectra_.size(), support_.empty() ? Image(grid_.size(), 1.0) : support_);
  const Image reach = support_.empty() ? Image(grid_.size(), 1.0) : project(weights_);
  const double least = kLeastReach * std::ranges::max(reach);
  for (Index i = 0; i < grid_.size(); ++i) {
    masked[i] = reach[i] > least ? std::max(masked[i], zeros[i]) : 0;
    if (reach[i] <= least || masked[i] != 0) seen_[i] = 0;
  }
  const Bins seen_bins = rfftn(seen_, grid_);
  const Bins masked_bins = rfftn(masked, grid_);
  inertia_.assign(sum_of(masked) > 0 ? weights_.size() : 0, Image());
  for (std::size_t k = 0; k < weights_.size(); ++k) {
    const Image sensitivity = back_project(seen_bins, k);
    const Image lost = inertia_.empty() ? Image(grid_.size()) : back_project(masked_bins, k);
    for (std::size_t i = 0; i < sensitivity.size(); ++i) {
      const bool observed = sensitivity[i] > kLeastSensitivity * kernel_sums_[k];
      const double divisor = std::max(sensitivity[i], kLeastUnmasked * (sensitivity[i] + lost[i]));
      weights_[k][i] *= observed ? 1 / divisor : 0;
      if (!inertia_.empty()) inertia_[k].push_back(observed ? 1 - sensitivity[i] / divisor : 0);
    }
  }
}

void Reference::start(StackView frame, const Start& start) {
  if (std::holds_alternative<WarmStart>(start) || std::holds_alternative<CardStackView>(start)) {
    throw InputError("the float64 reference has no warm start, and reads no GPU memory");
  }
  measured_ = on_grid([&](Point at) { return pixel_of(frame, at); });
  const auto* background = std::get_if<StackView>(&options_.background);
  background_ = background != nullptr ? on_grid([&](Point at) { return pixel_of(*background, at); })
                                      : Image(grid_.size(), std::get<float>(options_.background));
  estimate_.assign(spectra_.size(), Image(grid_.size(), 1.0));
  const auto confine = [&] {
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      for (Index i = 0; i < grid_.size(); ++i) estimate_[k][i] *= weights_[k][i] > 0 ? 1 : 0;
    }
  };

  double level = kForeignStart;
  if (centered()) {
    prepare_weights(frame);
    confine();
    for (Index i = 0; i < grid_.size(); ++i) measured_[i] = std::max(measured_[i], 0.0) * seen_[i];
    const double total = sum_of(measured_);
    const double light = std::max(total - dot(background_, seen_), kLeastLight * total);
    const double unit_light = dot(project(estimate_), seen_);
    level = unit_light > 0 ? light / unit_light : 0;
  } else {
    seen_ = on_grid([](Point /*at*/) { return 1; });
  }
  const auto* value = std::get_if<float>(&start);
  double mean = value != nullptr ? *value : level;
  for (Image& image : estimate_) std::ranges::fill(image, mean);
  if (const auto* given = std::get_if<PlaneSource>(&start)) mean = load_estimate(*given);
  if (const auto* given = std::get_if<StackView>(&start)) mean = load_estimate(planes_of(*given));
  is_bright_start_ = mean > kBrightestStart * level;
  confine();
  first_estimate_ = growth_ = method_of(options_) == Method::fast ? estimate_ : Volume{};
  for (Image& image : growth_) std::ranges::fill(image, 1.0);
  steps_ = 0;
}

void Reference::iterate(int count) {
  for (int iteration = 0; iteration < count; ++iteration) {
    if (method_of(options_) == Method::fast) {
      take_fast_step();
      continue;
    }
    const Bins ratio_bins = rfftn(ratio(), grid_);
    for (std::size_t k = 0; k < estimate_.size(); ++k) {
      std::ranges::transform(estimate_[k], factor(ratio_bins, k), estimate_[k].begin(),
                             std::multiplies<>{});
    }
    is_bright_start_ = false;
  }
}

/// 1 + A'(M (r - 1)) / max(s, s0 / 10), in which nothing cancels if it is multiplied out.
Reference::Image Reference::factor(const Bins& ratio, std::size_t kernel) const {
  Image factor = back_project(ratio, kernel);
  if (!centered()) return factor;
  const bool has_inertia = !inertia_.empty() && !is_bright_start_;
  for (Index i = 0; i < grid_.size(); ++i) {
    factor[i] =
        std::max(factor[i], 0.0) * weights_[kernel][i] + (has_inertia ? inertia_[kernel][i] : 0);
  }
  return factor;
}

void Reference::take_fast_step() {
  const double n = ++steps_;
  const double momentum =
      (n - 1) * (2 * n - 3) * (2 * n + 1) / ((n + 1) * (2 * n + 3) * (2 * n - 1));
  const double length = 4 * n * (2 * n + 1) / ((n + 1) * (2 * n + 3));
  const Volume start = estimate_;
  const Image first_ratio = ratio();
  const Bins ratio_bins = rfftn(first_ratio, grid_);
  for (std::size_t k = 0; k < estimate_.size(); ++k) {
    const Image plain = factor(ratio_bins, k);
    for (Index i = 0; i < grid_.size(); ++i) {
      const double update = std::max(plain[i], kLeastUpdate);
      double& growth = growth_[k][i];
      growth = std::clamp(std::pow(growth, momentum) * std::pow(update, length), 1 / kMostGrowth,
                          kMostGrowth);
      estimate_[k][i] *= growth;
    }
  }

  is_bright_start_ = false;

  Image change = project(estimate_);
  std::ranges::transform(change, project(start), change.begin(), std::minus<>{});
  const double before = dot(change, seen_) - dot(change, first_ratio);
  const double after = dot(change, seen_) - dot(change, ratio());
  const double taken = after <= 0 ? 1 : before >= 0 ? 0 : before / (before - after);
  for (std::size_t k = 0; k < estimate_.size(); ++k) {
    for (Index i = 0; i < grid_.size(); ++i) {
      growth_[k][i] = 1 + taken * (growth_[k][i] - 1);
      estimate_[k][i] = std::max(start[k][i] * growth_[k][i], kLeastVoxel * first_estimate_[k][i]);
    }
  }
}

Reference::Image Reference::ratio() const {
  Image ratio = model();
  for (Index i = 0; i < grid_.size(); ++i) {
    ratio[i] = centered() && ratio[i] == 0 ? 0 : measured_[i] / ratio[i];
  }
  return ratio;
}

Reference::Image Reference::model() const {
  Image model = project(estimate_);
  if (!centered()) return model;
  for (Index i = 0; i < grid_.size(); ++i) model[i] += background_[i];
  const double least = kLeastModel * std::ranges::max(model);
  for (double& value : model) value = std::max(value, least);
  return model;
}

Reference::Image Reference::project(const Volume& volume) const {
  Bins sum(spectra_.front().size());
  for (std::size_t k = 0; k < volume.size(); ++k) {
    const Bins bins = rfftn(volume[k], grid_);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += times(spectra_[k][i], bins[i]);
  }
  return irfftn(std::move(sum), grid_);
}

Reference::Image Reference::back_project(const Bins& image, std::size_t kernel) const {
  Bins product(image.size());
  for (std::size_t i = 0; i < image.size(); ++i) {
    product[i] =
        times(image[i], centered() ? std::conj(spectra_[kernel][i]) : reversed_spectra_[kernel][i]);
  }
  Image result = irfftn(std::move(product), grid_);
  if (options_.psf.convention != Convention::flfm) return result;
  return rolled_onto(result, grid_, grid_, middle_of(grid_));  // NumPy's fftshift
}

Shape Reference::volume_shape() const {
  return {std::ssize(spectra_) * output_.shape.depth, output_.shape.height, output_.shape.width};
}

template <class Visit>
void Reference::for_each_output_voxel(Visit visit) const {
  Index voxel = 0;
  for (std::size_t k = 0; k < spectra_.size(); ++k) {
    for_each_point(output_.shape, [&](Point at) {
      visit(k, index_in(grid_, moved(at, output_.corner)), voxel++);
    });
  }
}

double Reference::load_estimate(const PlaneSource& start) {
  if (start.shape != volume_shape()) {
    throw InputError("the starting volume is " + to_string(start.shape) + ", not " +
                     to_string(volume_shape()));
  }
  const Stack given = read_all(start);
  double total = 0;
  for_each_output_voxel([&](std::size_t k, Index on_grid, Index voxel) {
    const double value = given.view().data[voxel];
    estimate_[k][on_grid] = centered() ? std::max(value, 0.0) : value;
    total += value;
  });
  return total / static_cast<double>(start.shape.size());
}

Stack Reference::volume() const {
  Stack result(volume_shape());
  float* voxels = result.mutable_view().data;
  for_each_output_voxel([&](std::size_t k, Index on_grid, Index voxel) {
    const bool is_blank = !blank_.empty() && blank_[on_grid] != 0;
    voxels[voxel] = is_blank ? 0 : static_cast<float>(estimate_[k][on_grid]);
  });
  return result;
}

}  // namespace rldecon::verify
