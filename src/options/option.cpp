#include "src/options/option.hpp"

#include <algorithm>

namespace rldecon::job {

Job Job::of_channel(Index channel, Index count) const {
  Job own = *this;
  for (const auto& [name, values] : channel_values) {
    const Option& option = option_named(name);
    if (std::ssize(values) != count) {
      throw InputError(fmt::format("{} has values for {} channels, but the PSF has {}",
                                   option.flag(), values.size(), count));
    }
    option.parse(own, values[channel]);
  }
  return own;
}

PsfOptions Job::psf_options(Index depth) const {
  PsfOptions psf = options.psf;
  psf.planes = expand_ranges(planes, depth, "--planes: there is no PSF plane");
  return psf;
}

Options Job::plan_options() const {
  if (devices.size() > 1) throw InputError("--device: only `run` shares work between GPUs");
  if (!to_choose.empty()) {
    throw InputError(option_named(*to_choose.begin()).flag() +
                     " auto is chosen from frames, which a plan has not seen. Give it what "
                     "rldecon.auto_options returns.");
  }
  Options single = of_channel(0, 1).options;
  single.device = devices.front();
  return single;
}

std::string Option::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

bool Option::names_image(const std::string& text) const {
  // Numbers, even wrong ones, are not taken for the name of a file.
  const auto is_number = [](const std::string& part) {
    return as_number<double>(part).has_value();
  };
  const auto are_numbers = [&](const std::string& part) {
    return std::ranges::all_of(split(part, ','), is_number);
  };
  const bool is_word =
      (text == "auto" || text == "none") && value_name.find("|" + text) != std::string::npos;
  return takes_image && !(parse && (is_word || std::ranges::all_of(split(text, '/'), are_numbers)));
}

void Option::set(Job& job, const std::string& text) const {
  // An empty value is usually an unset shell variable.
  if (text.empty()) throw InputError("the value is empty");
  if (names_image(text)) return set_image(job, text);
  parse(job, text);
  job.given.insert(name);
}

void Option::set_image(Job& job, const std::string& input) const {
  if (!takes_image) return set(job, input);
  job.side_images[name] = input;
  job.given.insert(name);
}

const Option& option_named(std::string_view name, const std::vector<Option>& table) {
  const auto found = std::ranges::find(table, name, &Option::name);
  if (found == table.end()) throw InputError("there is no option " + std::string(name));
  return *found;
}

Json psf_parameters(const PsfOptions& psf) {
  const Job job{.options = {.psf = psf}};
  Json parameters;
  for (const Option& option : option_table()) {
    if (option.scope == Option::Scope::psf) parameters[option.name] = option.record(job);
  }
  return parameters;
}

void refuse_contradictions(const Job& job, const SpectrumSource& spectrum) {
  PsfOptions asked = job.psf_options(spectrum.psf_shape.depth);
  if (asked.normalize == Normalize::automatic) asked.normalize = spectrum.options.normalize;
  const Json stored = psf_parameters(spectrum.options);
  const Json given = psf_parameters(asked);
  for (const auto& [name, value] : given.items()) {
    if (!job.given.contains(name) || value == stored.at(name)) continue;
    throw InputError(spectrum.name + " was made with " + option_named(name).flag() + " " +
                     plain_text(stored.at(name)) + ", but this run asks for " + plain_text(value) +
                     ".\nLeave the option out, or make the spectrum again.");
  }
}

}  // namespace rldecon::job
