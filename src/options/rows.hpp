#pragma once

#include <optional>
#include <variant>

#include "src/options/option.hpp"

// The pieces that option tables are written in. Only those include this.
namespace rldecon::job::rows {

using Text = const std::string&;
using Type = Option::Type;

// How outputs record each kind of value.
template <class Value>
Json recorded(const Value& value) {
  if constexpr (NamedChoice<Value>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<Value, float>) {
    // 0.1 as it was typed, and not the 0.10000000149 that widening gives.
    return parse_number<double>(fmt::to_string(value));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else if constexpr (requires { Json(value).size() + value.empty(); }) {
    return value.empty() ? Json() : Json(value);
  } else {
    return nullptr;  // It is unset, or an image, which is recorded by its hash.
  }
}
inline Json recorded(Automatic /*tag*/) { return "auto"; }
inline Json recorded(const Point& point) { return json_of(point); }
inline Json recorded(const Disc& disc) { return {disc.y, disc.x, disc.radius}; }

template <class Value>
Json recorded(const std::optional<Value>& value) {
  return value ? recorded(*value) : Json();
}

template <class... Choices>
Json recorded(const std::variant<Choices...>& value) {
  return std::visit([](const auto& choice) { return recorded(choice); }, value);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a lambda needs none.
/// Reads and writes one member of a job.
#define RLDECON_MEMBER(member) \
  [](auto& job) -> auto& { return job.member; }
// NOLINTEND(bugprone-macro-parentheses)

/// An option that puts read(text) in a member, and does not change the result.
template <class Member, class Read>
Option setting(Text name, Type type, Text value_name, Text help, Member member, Read read) {
  return {name, type, value_name, help, [=](Job& job, Text text) { member(job) = read(text); }};
}

/// The same for one that does.
template <class Member, class Read>
Option parameter(Text name, Type type, Text value_name, Text help, Member member, Read read) {
  Option option = setting(name, type, value_name, help, member, read);
  option.record = [=](const Job& job) { return recorded(member(job)); };
  return option;
}

inline Option unrecorded(Option option) {
  option.record = nullptr;
  return option;
}

inline Option recorded_as(std::function<Json(const Job&)> record, Option option) {
  option.record = std::move(record);
  return option;
}

inline Option or_image(void (*attach)(Options&, StackView), Option option) {
  option.takes_image = true;
  option.attach = attach;
  return option;
}

inline bool true_or_false(Text text) {
  if (text != "true" && text != "false") throw InputError("'" + text + "' is not true or false");
  return text == "true";
}

/// For an option that shows or uses the divergence of each iteration.
inline Option tracking(Option option) {
  option.parse = [parse = option.parse, type = option.type](Job& job, Text text) {
    parse(job, text);
    job.options.track_divergence |=
        type == Type::toggle ? true_or_false(text) : as_number<double>(text) != 0.0;
  };
  return option;
}

/// For an option whose value may be `auto`, and is then chosen before the run.
inline Option choosable(Option option) {
  option.value_name += "|auto";
  option.parse = [parse = option.parse, name = option.name](Job& job, Text text) {
    if (text != "auto") return parse(job, text);
    job.to_choose.insert(name);
  };
  return option;
}

/// For one that may also be `none`, which leaves it unset and keeps it from being chosen.
inline Option declinable(Option option) {
  option.value_name += "|none";
  option.parse = [parse = option.parse](Job& job, Text text) {
    if (text != "none") parse(job, text);
  };
  return option;
}

/// For an option that takes one value for all channels, or one for each with slashes between.
inline Option per_channel(Option option) {
  option.record = [own = option](const Job& job) {
    if (!job.channel_values.contains(own.name)) return own.record(job);
    Json values;
    for (const std::string& value : job.channel_values.at(own.name)) {
      Job one;
      own.parse(one, value);
      values.push_back(own.record(one));
    }
    return values;
  };
  option.parse = [parse = option.parse, name = option.name](Job& job, Text text) {
    const std::vector<std::string> values = split(text, '/');
    for (const std::string& value : values) parse(job, value);
    if (values.size() > 1) job.channel_values[name] = values;
  };
  return option;
}

// Readers of values.
inline std::string as_is(Text text) { return text; }

template <class Number>
auto within(Number least, Number most = std::numeric_limits<Number>::max()) {
  return [=](Text text) { return parse_number(text, least, most); };
}

inline double positive(Text text) {
  const auto number = parse_number<double>(text);
  if (number <= 0) throw InputError("'" + text + "' is not a number above 0");
  return number;
}

template <class Variant, class Read>
auto or_auto(Read read) {
  return [=](Text text) { return text == "auto" ? Variant(Automatic{}) : Variant(read(text)); };
}

// Rows of the commonest kinds.
template <class Member>
Option toggle(Text name, Text help, Member member) {
  const Job defaults;
  Option option = parameter(name, Type::toggle, "", help, member, true_or_false);
  option.on_by_default = member(defaults);
  return option;
}

inline Option file(Text name, Text value_name, Text help, std::string Job::*member) {
  return setting(name, Type::path, value_name, help, std::mem_fn(member), as_is);
}

inline Option inputs(Text name, Text help, std::vector<std::string> Job::*member) {
  return {name, Type::inputs, "FILE", help,
          [=](Job& job, Text text) { (job.*member).push_back(text); }};
}

/// The help lists the words, and names the default.
template <class Member>
Option choice(Text name, Text help, Member member) {
  const Job defaults;
  using Choice = std::remove_cvref_t<decltype(member(defaults))>;
  return parameter(name, Type::word, choice_words<Choice>(),
                   help + " (default " + to_string(member(defaults)) + ")", member,
                   parse_choice<Choice>);
}

/// In optics_table.cpp.
std::vector<Option> optics_rows();

}  // namespace rldecon::job::rows
