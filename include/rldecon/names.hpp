#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "rldecon/error.hpp"
#include "rldecon/options.hpp"

// The words that stand for each choice on the command line, in reports and in stored files.
namespace rldecon {

template <class Choice, std::size_t Count>
using ChoiceNames = std::array<std::pair<std::string_view, Choice>, Count>;

constexpr ChoiceNames<Model, 2> names_of(Model /*tag*/) {
  return {{{"light-field", Model::light_field}, {"volume", Model::volume}}};
}

constexpr ChoiceNames<Convention, 3> names_of(Convention /*tag*/) {
  return {{{"centered", Convention::centered}, {"tf", Convention::tf}, {"flfm", Convention::flfm}}};
}

constexpr ChoiceNames<Normalize, 4> names_of(Normalize /*tag*/) {
  return {{{"auto", Normalize::automatic},
           {"plane", Normalize::plane},
           {"stack", Normalize::stack},
           {"none", Normalize::none}}};
}

constexpr ChoiceNames<Boundary, 3> names_of(Boundary /*tag*/) {
  return {{{"auto", Boundary::automatic}, {"wrap", Boundary::wrap}, {"pad", Boundary::pad}}};
}

constexpr ChoiceNames<Method, 3> names_of(Method /*tag*/) {
  return {{{"plain", Method::plain}, {"momentum", Method::momentum}, {"fast", Method::fast}}};
}

constexpr ChoiceNames<Simd, 4> names_of(Simd /*tag*/) {
  return {{{"auto", Simd::automatic},
           {"portable", Simd::portable},
           {"avx2", Simd::avx2},
           {"avx512", Simd::avx512}}};
}

constexpr ChoiceNames<CudaEngine, 3> names_of(CudaEngine /*tag*/) {
  return {{{"auto", CudaEngine::automatic},
           {"cufft", CudaEngine::cufft},
           {"fused", CudaEngine::fused}}};
}

constexpr ChoiceNames<Views, 3> names_of(Views /*tag*/) {
  return {{{"auto", Views::automatic}, {"on", Views::on}, {"off", Views::off}}};
}

template <class Choice>
concept NamedChoice = std::is_enum_v<Choice> && requires(Choice choice) {
  names_of(choice);
};

template <NamedChoice Choice>
std::string to_string(Choice choice) {
  for (const auto& [name, value] : names_of(choice)) {
    if (value == choice) return std::string(name);
  }
  throw InputError("choice " + std::to_string(static_cast<int>(choice)) + " does not exist");
}

/// The inverse of to_string. Throws InputError, listing the words that exist.
template <NamedChoice Choice>
Choice parse_choice(std::string_view text) {
  std::string known;
  for (const auto& [name, value] : names_of(Choice{})) {
    if (name == text) return value;
    known += (known.empty() ? "" : ", ") + std::string(name);
  }
  throw InputError("'" + std::string(text) + "' is not one of " + known);
}

}  // namespace rldecon
