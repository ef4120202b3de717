#pragma once

#include <cstdint>

// The lengths that the fused CUDA engine has kernels for. This is plain C++, since the choice of a
// grid reads it too.
namespace rldecon::kernels {

/// How a sweep's blocks are made up.
struct BlockShape {
  /// Rows or columns that a block transforms. A GPU with little shared memory takes fewer.
  int lines;
  int threads_per_line;
  /// Blocks that a multiprocessor must have registers for.
  int resident;
};

/// A line of outer * middle * inner points. `inner` is even, and outer * middle a multiple of 4.
struct FusedLength {
  int outer;
  int middle;
  int inner;
  BlockShape rows;
  BlockShape columns;

  [[nodiscard]] constexpr int length() const { return outer * middle * inner; }
};

/// In rising order. A block of rows and a block of columns share a tile, and one under 128 bytes
/// wastes bandwidth. So blocks take 4 lines, except where they would then spill registers.
inline constexpr FusedLength kFusedLengths[] = {{4, 4, 4, {4, 16, 8}, {4, 16, 8}},        // 64
                                                {8, 4, 4, {4, 16, 8}, {4, 32, 4}},        // 128
                                                {8, 8, 4, {4, 32, 8}, {4, 32, 4}},        // 256
                                                {8, 8, 8, {4, 64, 4}, {4, 64, 2}},        // 512
                                                {8, 9, 8, {4, 72, 3}, {4, 72, 2}},        // 576
                                                {10, 8, 8, {4, 80, 3}, {4, 80, 2}},       // 640
                                                {12, 8, 8, {4, 96, 2}, {4, 96, 1}},       // 768
                                                {16, 8, 8, {4, 64, 4}, {4, 64, 2}},       // 1024
                                                {12, 9, 10, {4, 120, 2}, {4, 120, 1}},    // 1080
                                                {12, 10, 10, {4, 120, 2}, {4, 120, 1}},   // 1200
                                                {16, 8, 10, {4, 80, 2}, {4, 128, 1}},     // 1280
                                                {16, 12, 8, {4, 96, 2}, {4, 96, 1}},      // 1536
                                                {10, 16, 10, {4, 80, 2}, {4, 80, 1}},     // 1600
                                                {15, 16, 8, {4, 128, 1}, {4, 128, 1}},    // 1920
                                                {16, 16, 8, {4, 128, 2}, {4, 128, 1}},    // 2048
                                                {15, 12, 12, {4, 96, 2}, {2, 192, 1}},    // 2160
                                                {16, 12, 12, {4, 96, 2}, {2, 192, 1}},    // 2304
                                                {16, 15, 10, {4, 160, 1}, {2, 240, 1}},   // 2400
                                                {16, 16, 10, {4, 160, 1}, {2, 256, 1}},   // 2560
                                                {12, 16, 16, {4, 192, 1}, {2, 192, 1}},   // 3072
                                                {20, 16, 10, {2, 160, 2}, {2, 160, 1}},   // 3200
                                                {16, 16, 16, {2, 256, 1}, {2, 128, 1}}};  // 4096

/// The shortest entry with at least this many points, or null.
constexpr const FusedLength* fused_length_from(std::int64_t points) {
  for (const FusedLength& entry : kFusedLengths) {
    if (entry.length() >= points) return &entry;
  }
  return nullptr;
}

constexpr bool is_fused_length(std::int64_t points) {
  const FusedLength* entry = fused_length_from(points);
  return entry != nullptr && entry->length() == points;
}

}  // namespace rldecon::kernels
