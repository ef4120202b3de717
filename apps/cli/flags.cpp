#include "apps/cli/flags.hpp"

namespace rldecon::app {
namespace {

const std::string& not_empty(const std::string& given) {
  if (given.empty()) throw InputError("the value is empty");
  return given;
}

}  // namespace

Flag& Flags::value(std::string names, std::string value_name, std::string help, TakeValue take) {
  flags_.push_back({.names = std::move(names),
                    .value_name = std::move(value_name),
                    .help = std::move(help),
                    .group = group_,
                    .take = std::move(take)});
  return flags_.back();
}

Flag& Flags::option(const job::Option& option, job::Job& job) {
  const std::string& name = option.name;
  const std::string letter = name == "output" ? "-o," : name == "iterations" ? "-n," : "";
  const bool positional = name == "image";
  Flag& flag =
      value(positional ? "IMAGE" : letter + option.flag(), positional ? "" : option.value_name,
            option.help, [&](const std::string& given) { option.set(job, given); });
  if (option.type == job::Option::Type::toggle) flag.kind = Flag::Kind::toggle;
  if (option.on_by_default) flag.negation = "--no-" + option.flag().substr(2);
  if (option.type == job::Option::Type::inputs) flag.kind = Flag::Kind::many_values;
  if (positional) flag.required();
  return flag;
}

void Flags::options(std::initializer_list<const char*> names, job::Job& job) {
  for (const char* name : names) option(job::option_named(name), job);
}

Flag& Flags::toggle(std::string names, std::string help, bool& target) {
  Flag& flag = value(std::move(names), {}, std::move(help),
                     [&target](const std::string& given) { target = given == "true"; });
  flag.kind = Flag::Kind::toggle;
  return flag;
}

Flag& Flags::text(std::string names, std::string value_name, std::string help,
                  std::string& target) {
  return value(std::move(names), std::move(value_name), std::move(help),
               [&target](const std::string& given) { target = not_empty(given); });
}

Flag& Flags::list(std::string names, std::string value_name, std::string help,
                  std::vector<std::string>& target) {
  Flag& flag = value(std::move(names), std::move(value_name), std::move(help),
                     [&target](const std::string& given) { target.push_back(not_empty(given)); });
  flag.kind = Flag::Kind::many_values;
  return flag;
}

}  // namespace rldecon::app
