#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace rldecon::io {

/// The JSON object in `text`, or an empty one if it holds anything else.
inline nlohmann::json parse_json_object(std::string_view text) {
  // Copying and printing recurse, so what is nested deeper than any real header is dropped.
  const auto shallow = [](int depth, auto /*event*/, const auto& /*value*/) { return depth < 32; };
  nlohmann::json parsed = nlohmann::json::parse(text, shallow, /*allow_exceptions=*/false);
  return parsed.is_object() ? parsed : nlohmann::json::object();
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
