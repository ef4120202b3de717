// deconvolve PSF FRAME VOLUME K H W ITERATIONS, on files of raw float32. Prints the seconds that
// running and reading took.
#include <chrono>
#include <fstream>
#include <iostream>
#include <rldecon/rldecon.hpp>
#include <string>
#include <vector>

namespace {

rldecon::Stack read_raw(const std::string& name, rldecon::Shape shape) {
  rldecon::Stack stack(shape);
  const auto bytes = std::as_writable_bytes(stack.mutable_view().samples());
  if (!std::ifstream(name, std::ios::binary)
           .read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw std::runtime_error(name + " does not hold " + to_string(shape));
  }
  return stack;
}

void deconvolve_files(const std::vector<std::string>& words) {
  const rldecon::Shape shape{std::stol(words.at(3)), std::stol(words.at(4)),
                             std::stol(words.at(5))};
  const rldecon::Stack frame = read_raw(words.at(1), {1, shape.height, shape.width});
  rldecon::Plan plan(read_raw(words.at(0), shape), frame.shape());

  const auto begun = std::chrono::steady_clock::now();
  plan.run(frame, {.iterations = std::stoi(words.at(6))});
  const rldecon::Stack volume = plan.volume();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;

  const auto bytes = std::as_bytes(volume.view().samples());
  std::ofstream file(words.at(2), std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) {
    throw std::runtime_error("cannot write " + words.at(2));
  }
  std::cout << taken.count() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    deconvolve_files({argv + 1, argv + argc});
    return 0;
  } catch (const rldecon::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
