#include "src/convolve/views/placement.hpp"

#include <algorithm>

#include "src/base/arithmetic.hpp"

namespace rldecon {
namespace {

/// `length` pixels along one axis, which begin at `in_view` and at `in_image`.
struct Piece {
  Index in_view;
  Index in_image;
  Index length;
};

/// Cuts a view's side where it crosses the image's edges.
std::vector<Piece> pieces_along(Index start, Index length, Index side, bool wraps) {
  std::vector<Piece> pieces;
  for (Index at = start; at < start + length;) {
    const Index place = wrapped(at, side);
    const Index count = std::min(side - place, start + length - at);
    if (wraps || place == at) pieces.push_back({at - start, place, count});
    at += count;
  }
  return pieces;
}

bool share_pixels(const std::vector<Piece>& some, const std::vector<Piece>& others) {
  return std::ranges::any_of(some, [&](const Piece& a) {
    return std::ranges::any_of(others, [&](const Piece& b) {
      return a.in_image < b.in_image + b.length && b.in_image < a.in_image + a.length;
    });
  });
}

/// Calls visit(first, end, value) for each run of equal flags.
template <class Visit>
void for_each_flag_run(std::span<const char> flags, const Visit& visit) {
  for (auto at = flags.begin(); at != flags.end();) {
    const auto end = std::find(at, flags.end(), 1 - *at);
    visit(static_cast<int>(at - flags.begin()), static_cast<int>(end - flags.begin()), *at != 0);
    at = end;
  }
}

}  // namespace

ViewPlacement::ViewPlacement(const Workload& workload) : segments_(workload.views.size()) {
  const Shape image = workload.image;
  std::vector<std::vector<Piece>> rows;
  std::vector<std::vector<Piece>> columns;
  // A greedy colouring of the graph of overlaps.
  for (const auto& [corner, shape] : workload.views) {
    rows.push_back(pieces_along(corner.y, shape.height, image.height, workload.wraps));
    columns.push_back(pieces_along(corner.x, shape.width, image.width, workload.wraps));
    const auto overlaps = [&](Index other) {
      return share_pixels(rows.back(), rows[other]) && share_pixels(columns.back(), columns[other]);
    };
    auto round = std::ranges::find_if(
        rounds_, [&](const auto& views) { return std::ranges::none_of(views, overlaps); });
    if (round == rounds_.end()) round = rounds_.emplace(round);
    round->push_back(std::ssize(rows) - 1);
  }

  std::vector<char> covered(image.size());
  const auto add_row = [&](Index view, Index row, Index y) {
    for (const Piece& piece : columns[view]) {
      const Index pixel = y * image.width + piece.in_image;
      const std::span<char> flags = std::span(covered).subspan(pixel, piece.length);
      for_each_flag_run(flags, [&](int first, int end, bool is_covered) {
        segments_[view].push_back({static_cast<int>(row), static_cast<int>(piece.in_view + first),
                                   end - first, !is_covered, pixel + first});
      });
      std::ranges::fill(flags, 1);
    }
  };
  for (const std::vector<Index>& round : rounds_) {
    for (const Index view : round) {
      for (const Piece& piece : rows[view]) {
        for (Index i = 0; i < piece.length; ++i)
          add_row(view, piece.in_view + i, piece.in_image + i);
      }
    }
  }
  for (int y = 0; y < image.height; ++y) {
    for_each_flag_run(std::span(covered).subspan(y * image.width, image.width),
                      [&](int first, int end, bool is_covered) {
                        if (is_covered) reach_.push_back({y, first, end});
                      });
  }
}

std::span<const ViewPlacement::Segment> ViewPlacement::segments(Index view, Index first,
                                                                Index count) const {
  const std::vector<Segment>& all = segments_[view];
  return {std::ranges::lower_bound(all, first, {}, &Segment::row),
          std::ranges::lower_bound(all, first + count, {}, &Segment::row)};
}

}  // namespace rldecon
