#pragma once

#include "kernels/cpu/round_trip.hpp"
#include "kernels/cpu/tiles.hpp"

// The row sweep. In an iteration one task finishes a band's back-projection, multiplies it into the
// estimate and starts the next projection: it reads and writes the band and its tiles once each.
namespace rldecon::kernels::cpu {

/// The fast update of a band's vectors from `begin` to `end`. Its logarithm and its exponential are
/// long chains of dependent operations. In short loops of their own, the processor overlaps them.
template <int L>
__attribute__((noinline)) void step_fast(const UpdateRule rule, const Vector<L>* back_projections,
                                         std::ptrdiff_t begin, std::ptrdiff_t end) {
  using V = Vector<L>;
  if (const float taken = *rule.factor; taken != 1) {
    for (std::ptrdiff_t i = begin; i < end; ++i)
      cut_back(taken, voxel_at<V>(rule.estimate, i), voxel_at<V>(rule.previous, i));
  }
  for (std::ptrdiff_t i = begin; i < end; ++i)
    choose_growth(rule, 1, i, back_projections[i - begin]);
  for (std::ptrdiff_t i = begin; i < end; ++i) apply_growth<V>(rule, i);
}

/// The work that a VolumeTask describes.
template <int L>
struct VolumeWork {
  static constexpr Meeting kMeeting = Meeting::in_halves;
  bool down;
  bool up;
  bool updates;
  UpdateRule rule;
  const int* slot_of_position;

  template <class Run>
  void turn(const Run& run, int first, int count) const {
    using V = Vector<L>;
    const UpdateRule copy = rule;
    if (copy.is_fast()) {
      // The block's vectors follow each other in the band.
      V back_projections[2 * kCachedElements<L>];
      const std::ptrdiff_t begin = 2 * first_slot(first, count);
      run(taking([to = &back_projections[0], begin](std::ptrdiff_t i, V v)
                     RLDECON_INLINE_LAMBDA { to[i - begin] = v; }));
      step_fast<L>(copy, back_projections, begin, 2 * end_slot(first, count));
    } else if (updates) {
      run(taking([=](std::ptrdiff_t i, V v) RLDECON_INLINE_LAMBDA { multiply_voxel(copy, i, v); }));
    } else if (down) {
      run(taking([=](std::ptrdiff_t i, V v)
                     RLDECON_INLINE_LAMBDA { voxel_at<V>(copy.estimate, i) = v; }));
    }
    if (up)
      run(giving([=](std::ptrdiff_t i)
                     RLDECON_INLINE_LAMBDA { return voxel_at<V>(copy.estimate, i); }));
  }

 private:
  /// The range of the band's elements that `count` positions hold, which is empty if they hold
  /// none.
  [[nodiscard]] int first_slot(int first, int count) const {
    if (slot_of_position == nullptr) return first;
    for (int i = first; i < first + count; ++i) {
      if (slot_of_position[i] >= 0) return slot_of_position[i];
    }
    return 0;
  }
  [[nodiscard]] int end_slot(int first, int count) const {
    if (slot_of_position == nullptr) return first + count;
    for (int i = first + count - 1; i >= first; --i) {
      if (slot_of_position[i] >= 0) return slot_of_position[i] + 1;
    }
    return 0;
  }

  /// These call a function for each of the band's vectors. The positions outside the box have none,
  /// and go up as zeros.
  template <class Take>
  [[nodiscard]] auto taking(Take take) const {
    return going_down([take, slots = slot_of_position](std::ptrdiff_t position,
                                                       Element<L> z) RLDECON_INLINE_LAMBDA {
      const std::ptrdiff_t slot = slots != nullptr ? slots[position] : position;
      if (slot < 0) return;
      take(2 * slot, z.re);
      take(2 * slot + 1, z.im);
    });
  }
  template <class Give>
  [[nodiscard]] auto giving(Give give) const {
    return going_up(
        [give, slots = slot_of_position](std::ptrdiff_t position) RLDECON_INLINE_LAMBDA {
          const std::ptrdiff_t slot = slots != nullptr ? slots[position] : position;
          return slot < 0 ? zero_element<L>() : Element<L>{give(2 * slot), give(2 * slot + 1)};
        });
  }
};

/// The same for a plain iteration on a volume as wide as the grid, with no decisions left.
template <int L>
struct SteadyVolumeWork {
  static constexpr Meeting kMeeting = Meeting::in_passing;
  static constexpr bool down = true;  // NOLINT(readability-identifier-naming)
  /// A run's last iteration does not go up, but takes the same code, so that it gives the same
  /// bits.
  bool up;
  float* estimate;
  float lowest_correction;

  RLDECON_KERNEL_INLINE void operator()(std::ptrdiff_t slot, Element<L>& z) const {
    const UpdateRule rule{.estimate = estimate, .lowest_correction = lowest_correction};
    z = {multiply_voxel(rule, 2 * slot, z.re), multiply_voxel(rule, 2 * slot + 1, z.im)};
  }
};

/// Meanwhile fetches the next band's tiles, and `width` elements of up to two arrays.
template <int L, class Work>
void sweep_band(const BandTiles& band, const Work& work, std::size_t width,
                const float* first_array, const float* second_array = nullptr) {
  constexpr std::size_t kTileBytes = Lookahead<L>::kTileBytes;
  const std::size_t length = band.steps.length;
  const UpcomingData upcoming{
      {band.tiles + kTileBytes / sizeof(float), (length / 2 / L + 1) * kTileBytes},
      {first_array, second_array},
      width * sizeof(Element<L>)};
  if (work.down) tiles_to_line<L>(band);
  RoundTrip<L, Work>(band.steps, elements<L>(band.line), work, upcoming,
                     band.strip_stride * sizeof(float))
      .run();
  if (work.up) line_to_tiles<L>(band);
}

template <int L>
void sweep_volume_band(const VolumeTask& task) {
  using Work = VolumeTask::Work;
  const UpdateRule& rule = task.rule;
  const std::ptrdiff_t width = task.width;
  // Bands follow each other in memory, and half of one is far enough ahead.
  const auto ahead = [&](const float* band) {
    return band != nullptr ? band + width * L : nullptr;
  };
  // A batch shares its weights, so they are the likelier to be in the cache already.
  const float* second_volume = rule.previous != nullptr ? rule.previous : rule.weight;
  const bool up = task.work == Work::project || task.work == Work::update_and_project;
  const bool updates = task.work == Work::update || task.work == Work::update_and_project;
  if (updates && second_volume == nullptr && task.slot_of_position == nullptr) {
    sweep_band<L>(task.band, SteadyVolumeWork<L>{up, rule.estimate, rule.lowest_correction}, width,
                  ahead(rule.estimate));
    return;
  }
  const VolumeWork<L> work{task.work != Work::project, up, updates, rule, task.slot_of_position};
  sweep_band<L>(task.band, work, width, ahead(rule.estimate), ahead(second_volume));
}

/// The vector of the line that holds column x of a band's first or second L rows.
template <int L>
RLDECON_KERNEL_INLINE Vector<L>& image_column(const ImageTask& task, int half, int x) {
  Element<L>& element = elements<L>(task.band.line)[task.position_of_column[x]];
  return half == 0 ? element.re : element.im;
}

/// Calls block(half, x) for each whole L x L block of the band's pixels, and pixel(y, x) for the
/// pixels that are left.
template <int L, class Block, class Pixel>
RLDECON_KERNEL_INLINE void for_each_block(const ImageTask& task, Block&& block, Pixel&& pixel) {
  const int whole_halves = task.rows / L;
  const int whole_width = task.width / L * L;
  for (int half = 0; half < whole_halves; ++half) {
    for (int x = 0; x < whole_width; x += L) block(half, x);
  }
  for (int y = 0; y < task.rows; ++y) {
    for (int x = y < whole_halves * L ? whole_width : 0; x < task.width; ++x) pixel(y, x);
  }
}

template <int L>
void read_image_band(const ImageTask& shared_task, const float* rows) {
  const ImageTask task = shared_task;
  const std::ptrdiff_t width = task.width;
  if (task.rows < 2 * L || task.width < task.band.steps.length) {
    for (int i = 0; i < task.band.steps.length; ++i)
      store(elements<L>(task.band.line) + i, zero_element<L>());
  }
  for_each_block<L>(
      task,
      [&](int half, int x) RLDECON_INLINE_LAMBDA {
        transpose<L>(
            [&](int i) RLDECON_INLINE_LAMBDA {
              Vector<L> v;
              __builtin_memcpy(&v, rows + (half * L + i) * width + x, sizeof v);
              return v;
            },
            [&](int j, Vector<L> v)
                RLDECON_INLINE_LAMBDA { image_column<L>(task, half, x + j) = v; });
      },
      [&](int y, int x) { image_column<L>(task, y / L, x)[y % L] = rows[y * width + x]; });
  sweep_band<L>(task.band,
                NoWork<L>{.down = false, .up = true, .line = elements<L>(task.band.line)}, width,
                rows + task.rows * width);
}

template <int L>
void write_image_band(const ImageTask& shared_task, float* rows) {
  const ImageTask task = shared_task;
  const std::ptrdiff_t width = task.width;
  sweep_band<L>(task.band,
                NoWork<L>{.down = true, .up = false, .line = elements<L>(task.band.line)}, width,
                rows);
  for_each_block<L>(
      task,
      [&](int half, int x) RLDECON_INLINE_LAMBDA {
        transpose<L>([&](int j)
                         RLDECON_INLINE_LAMBDA { return image_column<L>(task, half, x + j); },
                     [&](int i, Vector<L> v) RLDECON_INLINE_LAMBDA {
                       __builtin_memcpy(rows + (half * L + i) * width + x, &v, sizeof v);
                     });
      },
      [&](int y, int x) { rows[y * width + x] = image_column<L>(task, y / L, x)[y % L]; });
}

}  // namespace rldecon::kernels::cpu
