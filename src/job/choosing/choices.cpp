#include "src/job/choosing/chooser.hpp"

namespace rldecon::job {
namespace {

std::string name_of(const std::string& option) {
  return option == "iterations" ? "-n" : option_named(option).flag();
}

/// As Python's keyword takes it.
Json keyword_value(const Choice& choice, const Job& job) {
  if (choice.option == "hot_pixels") {
    Json pairs = Json::array();
    for (const Point& hot : job.options.camera.hot_pixels) pairs.push_back({hot.y, hot.x});
    return pairs;
  }
  const Option& option = option_named(choice.option);
  const bool is_text =
      option.type == Option::Type::word || job.channel_values.contains(option.name);
  return is_text ? Json(choice.value) : option.record(job);
}

}  // namespace

std::string Choice::flag() const {
  if (value.empty()) return "no " + name_of(option);
  if (option_named(option).type == Option::Type::toggle) return name_of(option);
  return name_of(option) + " " + (option == "hot_pixels" ? "auto" : value);
}

std::string Choice::short_flag() const {
  constexpr std::size_t kLongest = 32;
  return flag().size() > kLongest ? name_of(option) : flag();
}

void Choices::make(Job& job, Choice choice) {
  // The value is parsed from text as a flag's is, so that giving the flag has the same effect.
  if (!choice.value.empty()) option_named(choice.option).set(job, choice.value);
  made.push_back(std::move(choice));
}

std::string Choices::flags() const {
  std::string text;
  for (const Choice& choice : made) {
    if (!choice.value.empty()) text += (text.empty() ? "" : " ") + choice.flag();
  }
  return text;
}

bool is_to_choose(const Job& job, const std::string& option) {
  return job.to_choose.contains(option) || (job.automatic && !job.given.contains(option));
}

void choose(Job& job, Inputs& inputs, const Resources& resources, Choices& choices,
            Monitor& monitor) {
  const Convention convention = inputs.spec.psfs.front().options.convention;
  if (convention != Convention::centered) {
    if (!job.to_choose.empty() || (job.automatic && job.given.contains("auto"))) {
      throw InputError(fmt::format(
          "the {} convention reproduces another program, which has no {}. Use --convention "
          "centered.",
          to_string(convention),
          job.to_choose.empty() ? "--auto" : name_of(*job.to_choose.begin()) + " auto"));
    }
    job.automatic = false;
  }
  const std::set<std::string> asked = job.to_choose;
  if (job.automatic || !asked.empty()) {
    Chooser(job, inputs, resources, choices, monitor).run();
  } else {
    resample_psfs(job, inputs, monitor);
  }
  job.automatic = false;
  job.to_choose.clear();
  for (const Choice& choice : choices.made) {
    if (!choice.value.empty())
      monitor.tell(Severity::info, "chose " + choice.short_flag() + ": " + choice.reason);
    // To leave the data alone is no news, unless this very choice was asked for.
    if (choice.undecided && asked.contains(choice.option == "iterations" ? "stop" : choice.option))
      monitor.note("the data cannot decide, so " + choice.short_flag() + ": " + choice.reason);
  }
}

std::map<std::string, std::string> recorded_choices(const Choices& choices) {
  std::map<std::string, std::string> values;
  for (const Choice& choice : choices.made) values[choice.option] = choice.value;
  return values;
}

Json json_of_choices(const Choices& choices, const Job& job) {
  Json json{{"flags", choices.flags()}, {"options", Json::object()}};
  for (const Choice& choice : choices.made) {
    json["reasons"][choice.option] = choice.reason;
    if (choice.undecided) json["undecided"].push_back(choice.option);
    if (!choice.value.empty()) json["options"][choice.option] = keyword_value(choice, job);
  }
  return json;
}

}  // namespace rldecon::job
