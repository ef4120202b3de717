#pragma once

#include <algorithm>
#include <functional>

#include "src/base/team.hpp"

namespace rldecon::psf {

/// A team whose loops can be cancelled, since a large PSF takes up to a minute.
struct PolledTeam {
  Team team{0};
  /// Called on the caller's thread between rounds of tasks. It throws to cancel.
  std::function<void()> poll = [] {};

  template <class Body>
  void for_each(Index tasks, const Body& body) const {
    const Index round = Index{8} * team.threads();
    for (Index first = 0; first < tasks; first += round) {
      poll();
      team.for_each(std::min(round, tasks - first),
                    [&](Index task, int /*thread*/) { body(first + task); });
    }
  }
};

}  // namespace rldecon::psf
