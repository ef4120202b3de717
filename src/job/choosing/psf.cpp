// The choices that correct the PSF.
#include "src/base/box.hpp"
#include "src/job/choosing/chooser.hpp"
#include "src/job/psf_fit.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/input_checks.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon::job {
namespace {

using measure::Position;
using measure::real;

/// Programs differ by a voxel in where they put the middle of an even side.
constexpr Index kLeastShift = 2;

/// The median level around a light field's spots, where stray light may make the lenslets glow.
std::optional<float> level_around_spots(StackView plane) {
  const auto lenslets = measure::find_lenslets(measure::spots_alone(plane), {}, {0});
  if (!lenslets) return std::nullopt;
  // Beyond a spot's halo, and within the disc of any field stop.
  constexpr double kInner = 0.28;
  constexpr double kOuter = 0.36;
  std::vector<float> levels;
  const Index reach = std::llround(kOuter * lenslets->pitch);
  for (const measure::Lenslet& view : lenslets->views) {
    const Point spot{0, std::llround(view.spot.y), std::llround(view.spot.x)};
    for_each_point({{0, -reach, -reach}, {1, 2 * reach + 1, 2 * reach + 1}}, [&](Point step) {
      const double distance = Position{real(step.y), real(step.x)}.length() / lenslets->pitch;
      if (const Point at = spot + step;
          distance > kInner && distance < kOuter && lies_in(plane.shape, at))
        levels.push_back(plane(0, at.y, at.x));
    });
  }
  return levels.empty() ? std::nullopt : std::optional(measure::psf_offset(levels));
}

/// Sets `dark` if the PSF is as a camera wrote it.
Choice background_of(const Psf& psf, measure::Offset& dark) {
  if (psf.spectrum) return {"psf_background", "", "a spectrum file is prepared already"};
  if (!psf.recipe.empty()) return {"psf_background", "", "a PSF from the optics has no offset"};
  Stack middle({1, psf.shape.height, psf.shape.width});
  const std::vector<Index>& depths = psf.options.planes;
  psf.planes.read(depths.empty() ? psf.shape.depth / 2 : depths[depths.size() / 2],
                  middle.mutable_view().samples());
  const std::span<const float> samples = middle.view().samples();
  Choice none{"psf_background", "", "the PSF shows no offset"};
  if (!std::isfinite(sum_of(samples))) return none;
  const bool is_light_field = psf.options.model == Model::light_field;
  const PlaneSource planes = is_light_field ? planes_of(middle) : psf.planes;
  const measure::Noise noise = measure::measure_noise(planes);
  const measure::Floor floor = measure::find_floor(planes, noise);
  const double deviation = std::sqrt(noise.variance);
  // A floor matters once it holds a hundredth of the light, and is one only under a distinct peak.
  if (floor.level + deviation <= 0.01 * floor.mean ||
      std::ranges::max(samples) <= floor.level + 8 * deviation)
    return none;
  const bool is_raw = noise.is_random && measure::has_whole_counts(middle);
  if (is_raw && floor.level > 3 * deviation) dark = {floor.level, deviation};

  const std::optional<float> glow =
      is_light_field && noise.is_random ? level_around_spots(middle) : std::nullopt;
  if (glow && *glow > floor.level + deviation / 2) {
    return {
        "psf_background", rounded_level(*glow, deviation),
        "the PSF has this level around its spots, above its offset of " + rounded(floor.level, 4)};
  }
  const std::string holds = fmt::format("the PSF has an offset of {} and noise of {}",
                                        rounded(floor.level, 4), rounded(deviation, 2));
  // The detail of a small computed PSF may pass for noise, but it has neither an offset under that
  // nor the pixels below or at 0 that taking one off leaves.
  const Index dark_pixels = std::ranges::count_if(samples, [](float value) { return value <= 0; });
  const bool has_floor = floor.level > 3 * deviation || floor.darkest_pixels < 0 ||
                         (is_raw && 3 * dark_pixels < 2 * std::ssize(samples));
  if (has_floor && floor.share > 0.5) return {"psf_background", "auto", holds};
  // A computed PSF may be lit all over too, but it is not in whole counts.
  if (floor.level > 2 * deviation && (is_raw || measure::has_plain_offset(samples)))
    return {"psf_background", rounded_level(floor.level, deviation), holds};
  return none;
}

/// How far from its origin a PSF's light lies, if that is plain.
std::optional<Point> displacement_of(const Psf& psf, const PsfSample& sample) {
  const Shape kernel = kernel_shape(psf.shape, psf.options);
  if (sample.lenslets) {
    // A bead lies anywhere near the middle of the field, and its place is the volume's origin.
    const Position centre = sample.lenslets->centre();
    if (std::max(std::abs(centre.y), std::abs(centre.x)) < sample.lenslets->pitch / 4)
      return std::nullopt;
    // The spot of a lenslet on the optical axis stays put through the depths.
    const measure::Lenslet steadiest = std::ranges::min(
        sample.lenslets->views, {}, [](const auto& view) { return view.shift.length(); });
    const bool is_axial = steadiest.shift.length() < sample.lenslets->parallax() / 10;
    const Position axis = is_axial ? steadiest.spot : centre;
    return Point{0, std::llround(axis.y), std::llround(axis.x)};
  }
  if (sample.planes.shape() != kernel || sample.is_spread || psf.is_centred) return std::nullopt;
  const std::span<const float> samples = sample.planes.view().samples();
  const auto peak = std::ranges::max_element(samples);
  // Noise moves the brightest voxel, and an aberration's side lobes the centroid.
  const Point top = point_in(kernel, peak - samples.begin()) - sample.origin;
  const Point centroid = measure::centroid_above(sample.planes, *peak / 2) - sample.origin;
  const auto along = [&](Index Point::*axis) {
    return std::abs(top.*axis) < kLeastShift && std::abs(centroid.*axis) >= kLeastShift
               ? top.*axis
               : centroid.*axis;
  };
  return Point{along(&Point::z), along(&Point::y), along(&Point::x)};
}

/// The furthest that light lies from its lenslet's spot once the planes are trimmed, in pitches.
double reach_after(const PsfSample& psf, float trim, int threads) {
  const Shape shape{1, psf.planes.shape().height, psf.planes.shape().width};
  double furthest = 0;
  for (Index z = 0; z < psf.planes.shape().depth; ++z) {
    Stack plane(StackView{psf.planes.view().plane(z).data(), shape});
    if (trim > 0) trim_psf_plane(plane.mutable_view(), trim, Team(threads));
    for (Index i = 0; i < shape.size() && furthest < 1; ++i) {
      if (plane.view().data[i] == 0) continue;
      const Point at = point_in(shape, i) - psf.origin;
      double nearest = INFINITY;
      for (const measure::Lenslet& view : psf.lenslets->views)
        nearest =
            std::min(nearest, (Position{real(at.y), real(at.x)} - view.at(psf.depths[z])).length());
      furthest = std::max(furthest, nearest / psf.lenslets->pitch);
    }
  }
  return furthest;
}

}  // namespace

void Chooser::prepare_psfs() {
  choose_psf_background();
  const auto sample_all = [&] {
    psfs_.clear();
    for (const Psf& psf : inputs_.spec.psfs) psfs_.push_back(sample_psf(psf, frame_, job_.options));
  };
  for (const Psf& psf : inputs_.spec.psfs) check_options(psf.shape, frame_, {.psf = psf.options});
  sample_all();
  const Psf& first = inputs_.spec.first_solved();
  if (job_.automatic && frame_.depth == 1 && kernel_shape(first.shape, first.options).depth > 1) {
    const PsfSample& sample = psfs_[&first - inputs_.spec.psfs.data()];
    const Point focus = sample.origin + displacement_of(first, sample).value_or(Point{});
    throw InputError(fmt::format(
        "{} has single planes, but {} is a 3D PSF.\nGive --model light-field --planes {} to use "
        "its "
        "focal plane, --model light-field for a depth from each of its planes, or --axes if the "
        "planes are slices of a stack.",
        inputs_.usual.name, first.name, focus.z));
  }
  const std::size_t before = choices_.made.size();
  if (wants("psf_origin")) choose_psf_origin();
  if (wants("psf_resample")) choose_resampling();
  resample_psfs(job_, inputs_, monitor_);
  if (job_.psf_resample || choices_.made.size() > before) sample_all();
}

void Chooser::choose_psf_background() {
  std::vector<Choice> each;
  for (const Psf& psf : inputs_.spec.psfs)
    each.push_back(background_of(psf, psf_floors_.emplace_back()));
  if (wants("psf_background")) take_each(each, "none");
}

/// All channels move by the same amount, which keeps a chromatic shift.
void Chooser::choose_psf_origin() {
  std::array<double, 3> mean{};
  const Index solved = std::ranges::count(inputs_.spec.psfs, false, &Psf::copies);
  for (std::size_t i = 0; i < psfs_.size(); ++i) {
    if (is_copied(i)) continue;
    const Psf& psf = inputs_.spec.psfs[i];
    const std::optional<Point> own = psf.spectrum ? std::nullopt : displacement_of(psf, psfs_[i]);
    if (!own) return;
    for (int axis = 0; axis < 3; ++axis) mean[axis] += real(axes_of(*own)[axis]) / real(solved);
  }
  const Psf& first = inputs_.spec.first_solved();
  const Shape kernel = kernel_shape(first.shape, first.options);
  const auto along = [&](int axis) {
    const Index shift = std::llround(mean[axis]);
    return shift == -1 && axes_of(kernel)[axis] % 2 == 0 ? 0 : shift;
  };
  const Point shift{along(0), along(1), along(2)};
  if (std::max({std::abs(shift.z), std::abs(shift.y), std::abs(shift.x)}) < kLeastShift) return;
  std::vector<Choice> each;
  for (std::size_t i = 0; i < psfs_.size(); ++i) {
    const Psf& psf = inputs_.spec.psfs[i];
    const Point origin = psfs_[i].origin + (psf.copies ? Point{} : shift);
    if (!lies_in(kernel_shape(psf.shape, psf.options), origin)) return;
    each.push_back({"psf_origin", fmt::format("{},{},{}", origin.z, origin.y, origin.x),
                    "the PSF lies " + to_string(shift) + " voxels from its middle"});
  }
  take_each(each, "");
}

void Chooser::choose_resampling() {
  for (const Frame& frame : inputs_.recording.frames()) {
    const Input& input = inputs_.recording.input_of(frame);
    if (frame.index > 0 || !input.problem.empty()) continue;
    for (std::size_t i = 0; i < psfs_.size(); ++i) {
      const Psf& psf = inputs_.spec.psfs[i];
      const io::VoxelSize size = with_given_sizes(input, job_).voxel_size;
      // Many programs write 1 where they know no size.
      if (psf.voxel_size.x == 1.0 || (size.x == 1.0 && job_.pixel_size.empty())) continue;
      // One camera took both, and one file may state its pixels and the other the specimen's.
      // Binning makes a smaller difference, and changes the shape too.
      constexpr double kMostBinning = 4.5;
      const double ratio = size.x.value_or(1) / psf.voxel_size.x.value_or(1);
      if (psfs_[i].lenslets && (kernel_shape(psf.shape, psf.options) == frame_ ||
                                std::max(ratio, 1 / ratio) > kMostBinning))
        continue;
      if (voxel_size_mismatch(psf, with_given_sizes(input, job_)))
        return take({"psf_resample", "true", "the PSF and the image state different voxel sizes"});
    }
  }
}

/// Views need exact zeros between the lenslets.
void Chooser::choose_psf_trim() {
  // A small frame is solved in no time anyway, and is not worth more of the light.
  constexpr Index kLargeFrame = Index{512} * 512;
  constexpr float kLeastTrim = 0.002F;
  // Patches then stay well apart.
  constexpr double kLongestReach = 0.3;
  if (!inputs_.spec.has_support()) return;
  float trim = 0;
  for (std::size_t i = 0; i < psfs_.size(); ++i) {
    const Psf& psf = inputs_.spec.psfs[i];
    if (psf.spectrum || !psfs_[i].lenslets) return;
    // Among a hundred million raw pixels, some specks of noise pass the cleaning.
    if (psf.asked_options.value_or(psf.options).background.index() != 0)
      trim = std::max(trim, kLeastTrim);
    for (const float share : {0.0F, kLeastTrim, 0.005F, 0.01F, 0.02F}) {
      if (share < trim || (share > kLeastTrim && frame_.size() < kLargeFrame)) continue;
      if (reach_after(psfs_[i], share, job_.options.threads) > kLongestReach) continue;
      trim = share;
      break;
    }
  }
  if (trim > 0)
    take({"psf_trim", fmt::to_string(trim),
          "faint light between the spots would prevent the faster --views"});
}

}  // namespace rldecon::job
