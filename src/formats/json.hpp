#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace rldecon::io {

/// Copying and printing recurse, so what is nested deeper than any real header becomes null.
inline void limit_depth(nlohmann::json& value, int levels) {  // NOLINT(misc-no-recursion)
  if (!value.is_structured()) return;
  if (levels == 0) return static_cast<void>(value = nullptr);
  for (nlohmann::json& member : value) limit_depth(member, levels - 1);
}

/// The JSON object in `text`, or an empty one if it holds anything else.
inline nlohmann::json parse_json_object(std::string_view text) {
  // The parser's own callback could limit the depth, but takes quadratic time on lists of objects.
  nlohmann::json parsed = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  limit_depth(parsed, 32);
  if (!parsed.is_object()) parsed = nlohmann::json::object();
  return parsed;
}

/// The member `key` of `object`, or `fallback` if it is absent or of another type.
template <class Value>
Value json_member(const nlohmann::json& object, const char* key, const Value& fallback) {
  try {
    return object.value(key, fallback);
  } catch (const nlohmann::json::exception&) {
    return fallback;
  }
}

/// One line of ASCII. Bytes that are not UTF-8 become U+FFFD.
inline std::string dump_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace rldecon::io
