#pragma once

#include <string>
#include <variant>

#include "rldecon/stack.hpp"

// Stacks in the memory of a CUDA GPU.
//
// A call that takes one first waits for the work queued on that GPU's default stream, and is
// finished with the memory when it returns. Synchronise any other stream that writes to it
// yourself.
namespace rldecon {

/// Contiguous samples that someone else owns, on cuda:`card`.
template <class Sample>
struct BasicCardStackView {
  int card = 0;
  Sample* data = nullptr;
  Shape shape;

  operator BasicCardStackView<const Sample>() const { return {card, data, shape}; }
};

using CardStackView = BasicCardStackView<const float>;
using MutableCardStackView = BasicCardStackView<float>;
/// A stack on the host or on a GPU.
using AnyStackView = std::variant<StackView, CardStackView>;

/// Contiguous float32 samples on a GPU. Move-only.
class CardStack {
 public:
  /// Uninitialised. Throws DeviceError and OutOfMemory.
  CardStack(int card, Shape shape);
  /// A copy of `source`.
  CardStack(int card, StackView source);

  [[nodiscard]] CardStackView view() const { return {card_, storage_.get(), shape_}; }
  [[nodiscard]] MutableCardStackView mutable_view() { return {card_, storage_.get(), shape_}; }
  operator CardStackView() const { return view(); }

 private:
  int card_;
  Shape shape_;
  Stack::Storage storage_;
};

/// Copies planes to the host as they are asked for. The memory must outlive the result.
/// Throws InputError if it is not on that GPU.
PlaneSource planes_of(CardStackView stack, std::string name = {});

}  // namespace rldecon
