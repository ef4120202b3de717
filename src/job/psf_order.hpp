#pragma once

#include "src/job/planner/psf.hpp"
#include "src/job/recording.hpp"

// Which of the given PSFs goes with which channel.
namespace rldecon::job {

/// What a PSF's file states of each channel that is kept. An earlier release's has its wavelength
/// only among its parameters.
std::vector<io::Channel> channels_of_psf(const io::Hyperstack& psf);

/// As Job::psf_order, by the wavelengths that both state. Empty if the PSFs are in order as they
/// are, or if no order suits.
std::vector<Index> order_by_wavelength(const std::vector<io::Channel>& psfs,
                                       const std::vector<io::Channel>& channels);

/// As --psf-order takes it.
std::string text_of_order(const std::vector<Index>& order);

/// Puts one for each channel in place of those that were given. Throws InputError.
template <class Item>
std::vector<Item> in_psf_order(std::vector<Item> given, const Job& job, const Item& copying) {
  if (job.psf_order.empty()) return given;
  std::vector<Item> ordered;
  for (const Index number : job.psf_order) {
    if (number >= std::ssize(given)) {
      throw InputError(fmt::format("--psf-order: there is no PSF {}; they count from 0 to {}",
                                   number, given.size() - 1));
    }
    ordered.push_back(number == Job::kCopied ? copying : given[number]);
  }
  return ordered;
}

/// Why these PSFs are not for the channels of `input`, or empty.
std::string wavelength_mismatch(const std::vector<Psf>& psfs, const Input& input, const Job& job);

}  // namespace rldecon::job
