#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rldecon::io {

/// Orders runs of digits by value and letters regardless of case: "f2" comes before "F10".
bool natural_less(std::string_view left, std::string_view right);

/// Puts files in natural order. A hyphen is a minus, and a point a decimal point, where the names
/// as a whole show that it is: "z-5" comes before "z0", but "img-5" after "img-1".
void sort_by_name(std::vector<std::filesystem::path>& files);

/// How sort_by_name read the names, if they could as well mean another order.
std::optional<std::string> name_order_note(const std::vector<std::filesystem::path>& files);

}  // namespace rldecon::io
