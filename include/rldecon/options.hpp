#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rldecon/card_stack.hpp"
#include "rldecon/device.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

/// How the volume becomes the measurement.
enum class Model {
  light_field,  ///< one 2D frame, the sum over depths of each plane convolved with its own PSF
  volume,       ///< a z-stack, the volume convolved with one 3D PSF
};

/// `tf` and `flfm` reproduce other programs' numbers, and refuse options that those lack.
enum class Convention { centered, tf, flfm };

enum class Normalize {
  automatic,  ///< `plane` for the centered convention, `none` for the others
  plane,      ///< each PSF plane (a 3D PSF as a whole) sums to 1: the volume is in camera counts
  stack,      ///< one factor for all planes, so that their sums average 1
  none,
};

enum class Boundary {
  automatic,  ///< `wrap` when the PSF has the frame's size, else `pad`
  wrap,
  pad,
};

enum class Method {
  plain,     ///< Richardson-Lucy as published
  momentum,  ///< with Nesterov's momentum, at the cost of one more volume of memory
  fast,      ///< momentum on the volume's logarithm: the same memory, and fewer iterations still
};

/// What the command and Python run unless told. The fast method reaches the noise sooner.
constexpr int default_iterations(Method method) { return method == Method::fast ? 8 : 20; }

/// The CPU engine's instruction set. `automatic` is the widest that the processor has.
enum class Simd { automatic, portable, avx2, avx512 };

/// `automatic` is `fused` where it agrees with cuFFT on this GPU and is faster.
enum class CudaEngine { automatic, cufft, fused };

/// Whether a light field is convolved lenslet by lenslet on a small grid, which needs the CPU and
/// changes a result only by rounding. `automatic` does so where a cost model expects a gain.
enum class Views { automatic, on, off };

/// Asks for a value to be estimated from the data.
struct Automatic {
  bool operator==(const Automatic&) const = default;
};

/// The pixels within `radius` of (y, x), rim included.
struct Disc {
  double y = 0;
  double x = 0;
  double radius = 0;
};

/// Everything that decides the PSF's spectrum, but for the grid.
struct PsfOptions {
  Model model = Model::light_field;
  Convention convention = Convention::centered;
  Normalize normalize = Normalize::automatic;
  /// The camera offset to take off a measured PSF, together with the noise around it.
  std::variant<std::monostate, float, Automatic> background;
  /// The PSF pixel that a point source maps to. Unset, it is the convention's.
  std::variant<std::monostate, Point, Automatic> origin;
  /// The depths of a light-field PSF to use, in the order given. Empty means all.
  std::vector<Index> planes;
  /// Zeroes the light furthest from any spot of a light-field PSF, up to this share of each plane.
  float trim = 0;

  bool operator==(const PsfOptions&) const = default;
};

/// How light became counts. With v = read_noise^2 / gain, the fit is to max(frame - offset + v, 0),
/// with the background b + v.
struct Camera {
  /// What a pixel reads in the dark.
  std::variant<float, StackView> offset = 0.0F;
  /// In counts for each electron.
  float gain = 1;
  /// The deviation of a dark pixel, in counts.
  float read_noise = 0;
  /// These are left out of the fit, on every slice of a z-stack. Their z is ignored.
  std::vector<Point> hot_pixels;
};

/// What a plan is made for. Views are read only while the plan is being made. Each has the
/// frame's shape, or depth 1 to apply to every slice of a z-stack.
struct Options {
  PsfOptions psf;
  Boundary boundary = Boundary::automatic;

  /// b in the model A x + b. Automatic estimates one level from each frame.
  std::variant<float, Automatic, StackView> background = 0.0F;
  /// Pixels where this is 0 are left out of the fit.
  std::optional<StackView> mask;
  /// Pixels at or above this level are left out of the fit, frame by frame.
  std::optional<float> saturation;
  /// Confines the volume to a disc, or to a mask's non-zero pixels, and the output to their
  /// bounding box.
  std::variant<std::monostate, Disc, StackView> support;
  /// The output's box, in the frame's coordinates, with zeros where it reaches beyond a support.
  /// For a light field, z and depth are 0 and 1.
  std::optional<Box> crop;

  /// The same as Method::momentum.
  bool accelerate = false;
  /// The weight of total-variation regularisation, at the cost of one more volume of memory.
  float tv_weight = 0;
  /// Measures the I-divergence at every iteration. Always on with Method::momentum.
  bool track_divergence = false;

  Device device;
  /// CPU threads; 0 is every core that the process may use.
  int threads = 0;
  Simd simd = Simd::automatic;
  CudaEngine cuda_engine = CudaEngine::automatic;
  /// Keeps one more volume on a GPU, so that Plan::read_volume_async overlaps the next frame.
  bool overlap_transfers = false;

  /// Receives warnings while the plan is made, one sentence each. Unset, they are dropped.
  std::function<void(const std::string&)> warn;

  /// Keeps one more frame on a GPU, so that a pinned frame goes up while earlier work is running.
  bool overlap_uploads = false;
  /// Receives warnings that a frame does not suit the options. The plan keeps it, and calls it from
  /// `run` and `start`.
  std::function<void(const std::string&)> warn_of_frame;

  /// Unset, it is what `accelerate` says.
  std::optional<Method> method;
  Camera camera;

  Views views = Views::automatic;
  /// The most frames that Plan::run_batch takes, whose memory is allocated with the plan. With 0,
  /// the plan chooses, and allocates for more than one frame only when it is given more.
  int batch = 0;
  /// Pixels that are exactly 0 as the camera wrote them are masked, frame by frame. With
  /// Model::volume, the result is 0 there too.
  bool ignore_zeros = false;
  /// A GPU's views and its fused engine are checked before their first use. One that gives wrong
  /// numbers is replaced, with a warning. With this, the plan throws DeviceError instead.
  bool fails_on_disagreement = false;
  /// A light field's result is 0 outside this. The support may reach further, to voxels that light
  /// some views through a field stop, but that too few see for them to be trusted.
  std::optional<Disc> field;
};

inline constexpr int kLargestBatch = 256;

inline Method method_of(const Options& options) {
  return options.method.value_or(options.accelerate ? Method::momentum : Method::plain);
}

/// Starts from the volume that the plan's last frame ended on, or as usual if there was none.
struct WarmStart {};

/// The first estimate: the convention's own, one value, a volume of Plan::volume_shape(), or the
/// last result.
using Start = std::variant<std::monostate, float, PlaneSource, StackView, CardStackView, WarmStart>;

/// What may change from one frame to the next.
struct RunOptions {
  int iterations = default_iterations(Method::plain);
  Start start;
  /// If positive, stops early once an iteration lowers the I-divergence by less than this
  /// fraction. Needs Options::track_divergence.
  double stop_tolerance = 0;
  /// Told how many iterations are done, and may read the volume. Returning false makes the run
  /// throw Cancelled.
  std::function<bool(int done, int total)> progress;
  /// The same for a caller that only wants to be able to cancel. A GPU is then waited for every 128
  /// iterations and not every 5, and never for the last call. It may not read the volume.
  std::function<bool(int done, int total)> poll;
};

}  // namespace rldecon
