#pragma once

#include "apps/cli/json.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::app {

inline Json json_of(const verify::Summary& summary) {
  return {{"count", summary.count},     {"median", summary.median},
          {"mean", summary.mean},       {"deviation", summary.deviation},
          {"minimum", summary.minimum}, {"maximum", summary.maximum}};
}

}  // namespace rldecon::app
