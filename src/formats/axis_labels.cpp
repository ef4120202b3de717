// The letters for the axes of an array, from the letters or words that label them.

#include <algorithm>
#include <array>

#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

char letter_of_label(std::string_view label) {
  static constexpr std::array<std::string_view, 8> kWords{
      "T t time timepoint frame ",
      "C c ch chan channel wavelength color colour rgb ",
      "Z z depth slice plane ",
      "Y y row height ",
      "X x col column width ",
      "S s ",
      "R r ",
      "I i "};
  std::string word = lower_case(trim(label));
  word.resize(std::min(word.find_first_not_of("abcdefghijklmnopqrstuvwxyz"), word.size()));
  if (word.size() > 3 && word.ends_with('s')) word.pop_back();
  for (const std::string_view words : kWords) {
    if (words.find(" " + word + " ") != std::string_view::npos) return words.front();
  }
  return 'Q';
}

}  // namespace

std::vector<Axis> label_axes(const std::vector<Index>& shape, std::string_view labels) {
  if (shape.size() < 2 || shape.size() > kMaxAxes) {
    throw Malformed("the array has {} axes; an image has 2 to {}", shape.size(), kMaxAxes);
  }
  const std::size_t outer = shape.size() - 2;
  check_plane_size(shape[outer], shape[outer + 1]);
  count_planes(std::span(shape).first(outer));

  const std::string letters = upper_case(labels);
  const bool fits = letters.size() == shape.size() && letters.ends_with("YX") &&
                    letters.find_first_not_of("TCZSRIQ") == outer;
  const std::string names = fits ? letters : std::string(outer, 'Q') + "YX";
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) axes.push_back({names[i], shape[i]});
  return axes;
}

std::string letters_of_labels(const std::vector<std::string>& labels) {
  std::string letters;
  for (const std::string& label : labels) letters += letter_of_label(label);
  // Often only the axes that are not the image's own have a label.
  if (letters.find_first_of("YX") == std::string::npos && std::ranges::count(letters, 'Q') >= 2) {
    letters[letters.rfind('Q')] = 'X';
    letters[letters.rfind('Q')] = 'Y';
  }
  // Beside Y and X, one axis of any name is a stack.
  if (letters.size() == 3 && !letters.ends_with("YX") && std::ranges::count(letters, 'Q') == 1) {
    letters[letters.find('Q')] = 'Z';
  }
  return letters;
}

void set_axes(DatasetInfo& info, const std::vector<Index>& shape, const std::string& letters) {
  info.axes = label_axes(shape, letters);
  for (std::size_t i = 0; i < letters.size(); ++i) {
    if (info.axes[i].size > 1 || i + 2 >= letters.size()) info.stated_axes += letters[i];
  }
}

}  // namespace rldecon::io
