#pragma once

#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/measure/lenslets.hpp"

// A field stop cuts every view to a disc, whatever the depth of the specimen that it shows.
namespace rldecon::measure {

struct FieldStop {
  /// Where it is in the volume, at the depth that is in focus.
  Disc field;
  /// That depth, as Lenslet::at takes it.
  double focus = 0;
  /// The part of each view that it does not dim.
  std::vector<Disc> discs;
};

/// Looks near `centre` for a circle at which the light ends sharply in all views. The edge of a
/// specimen does not, since it moves from view to view with depth. `frame` is less its offset and
/// haze, and its dark pixels have this `deviation`.
std::optional<FieldStop> find_field_stop(StackView frame, double deviation,
                                         const Lenslets& lenslets, Position centre);

/// `mask`, but 0 outside all the discs.
Stack within_discs(StackView mask, const std::vector<Disc>& discs);

}  // namespace rldecon::measure
