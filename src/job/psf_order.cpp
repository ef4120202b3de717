#include "src/job/psf_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "src/formats/json.hpp"
#include "src/job/inputs.hpp"

namespace rldecon::job {
namespace {

/// One file states a dye's peak and another its filter's middle, up to 7% apart. The peaks of the
/// usual dyes of one specimen are 9% or more apart.
constexpr double kWavelengthTolerance = 0.08;

/// As a share of the wavelength. Unless both are known, it is the most that is accepted.
double gap_between(std::optional<double> psf, std::optional<double> channel) {
  return psf && channel ? std::abs(std::log(*psf / *channel)) : kWavelengthTolerance;
}

bool is_transmitted(const io::Channel& channel) {
  return channel.modality == io::Modality::transmitted;
}

}  // namespace

std::vector<io::Channel> channels_of_psf(const io::Hyperstack& psf) {
  std::vector<io::Channel> channels = psf.channels();
  const bool is_made = is_made_psf(psf.info());
  for (io::Channel& channel : channels) {
    // Only `rldecon psf` means by this that the channel is to be copied.
    if (!is_made) channel.modality = io::Modality::unknown;
    if (is_transmitted(channel)) channel.emission.reset();
  }
  if (is_made && channels.size() == 1 && !channels.front().emission) {
    const auto record = io::parse_json_object(psf.info().provenance->parameters);
    if (const double emission = io::json_member(record, "wavelength", 0.0); emission > 0)
      channels.front().emission = emission;
  }
  return channels;
}

std::vector<Index> order_by_wavelength(const std::vector<io::Channel>& psfs,
                                       const std::vector<io::Channel>& channels) {
  const auto is_lit = [](const io::Channel& one) { return !is_transmitted(one); };
  const Index usable = std::ranges::count_if(psfs, is_lit);
  // Whoever gives a PSF for transmitted light too wants it used.
  const bool copies = usable != std::ssize(channels) || psfs.size() != channels.size();
  const Index wanted = copies ? std::ranges::count_if(channels, is_lit) : std::ssize(channels);

  std::vector<std::tuple<double, bool, Index, Index>> pairs;
  for (Index c = 0; c < std::ssize(channels); ++c) {
    for (Index p = 0; p < std::ssize(psfs) && (!copies || is_lit(channels[c])); ++p) {
      const auto emission = is_lit(channels[c]) ? channels[c].emission : std::nullopt;
      const double gap = gap_between(psfs[p].emission, emission);
      // With PSFs to spare, only a wavelength can tell which is meant.
      const bool is_known = psfs[p].emission && emission;
      if (is_lit(psfs[p]) && gap <= kWavelengthTolerance && (is_known || usable == wanted))
        pairs.emplace_back(gap, c != p && psfs.size() == channels.size(), c, p);
    }
  }
  std::ranges::sort(pairs);
  std::vector<Index> order(channels.size(), Job::kCopied);
  Index matched = 0;
  for (const auto& [gap, is_moved, c, p] : pairs) {
    if (order[c] != Job::kCopied || std::ranges::count(order, p) > 0) continue;
    order[c] = p;
    ++matched;
  }
  bool is_in_order = psfs.size() == channels.size();
  for (Index c = 0; c < std::ssize(order) && is_in_order; ++c)
    is_in_order = order[c] == (is_lit(psfs[c]) ? c : Job::kCopied);
  return matched < wanted || wanted == 0 || is_in_order ? std::vector<Index>() : order;
}

std::string text_of_order(const std::vector<Index>& order) {
  std::string text;
  for (const Index number : order)
    text += (text.empty() ? "" : ",") + (number == Job::kCopied ? "copy" : std::to_string(number));
  return text;
}

std::string wavelength_mismatch(const std::vector<Psf>& psfs, const Input& input, const Job& job) {
  for (Index c = 0; c < std::ssize(psfs); ++c) {
    const io::Channel& channel = input.channels[c];
    if (is_transmitted(channel) ||
        gap_between(psfs[c].emission, channel.emission) <= kWavelengthTolerance)
      continue;
    std::vector<io::Channel> stated;
    stated.reserve(psfs.size());
    for (const Psf& psf : psfs) stated.push_back({.emission = psf.emission});
    std::vector<Index> as_given(psfs.size());
    std::iota(as_given.begin(), as_given.end(), 0);
    if (!job.psf_order.empty()) as_given = job.psf_order;
    std::vector<Index> matching = order_by_wavelength(stated, input.channels);
    for (Index& number : matching) number = number == Job::kCopied ? number : as_given[number];
    return fmt::format(
        "{}: its {} emits at {:.0f} nm, but its PSF in {} is for {:.0f} nm.\n{}", input.name,
        describe_channel(channel, job.image_selection.channel.value_or(c)), *channel.emission,
        psfs[c].name, *psfs[c].emission,
        matching.empty()
            ? "Give the right PSF, or --psf-order " + text_of_order(as_given) +
                  " to use it all the same."
            : "Run it with --psf-order " + text_of_order(matching) + ", which matches them.");
  }
  return {};
}

}  // namespace rldecon::job
