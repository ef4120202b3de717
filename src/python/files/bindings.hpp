#pragma once

#include "src/base/monitor.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/python/shared.hpp"

namespace rldecon::python {

void bind_arrays(nb::module_& module);
void bind_reading(nb::module_& module);
void bind_jobs(nb::module_& module);

/// The keywords of a rldecon._lazy.Channel.
nb::dict keywords_of(const io::Channel& channel);

/// Gathers a run's notes and warnings, which Python warns of when it has the GIL.
inline Progress gathering(std::vector<std::string>& lines) {
  return {.message = [&lines](Severity severity, const std::string& line) {
    if (severity == Severity::note || severity == Severity::warning) lines.push_back(line);
  }};
}

}  // namespace rldecon::python
