#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "rldecon/plan.hpp"

namespace rldecon {

/// Keeps its keys in the order in which they were added.
using Json = nlohmann::ordered_json;

/// Valid JSON whatever the strings hold: bytes that are not UTF-8 become U+FFFD, and NaN and
/// infinities become null. A negative `indent` gives one line.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// A value as a message gives it.
inline std::string plain_text(const Json& value) {
  if (value.is_null()) return "unset";
  return value.is_string() ? value.get<std::string>() : json_text(value, -1);
}

template <class Value>
Json json_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json json_of(const Shape& shape) { return {shape.depth, shape.height, shape.width}; }
inline Json json_of(const Point& point) { return {point.z, point.y, point.x}; }

inline Json json_of(const EngineInfo& engine) {
  return {{"device", to_string(engine.device.device)},
          {"device_name", engine.device.name},
          {"device_reason", engine.device.reason},
          {"engine", engine.name},
          {"engine_reason", engine.reason},
          {"threads", engine.threads},
          {"bytes", engine.bytes}};
}

}  // namespace rldecon
