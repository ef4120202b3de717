#include "src/survey/trial.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "kernels/elementary.hpp"
#include "src/core/plan_internals.hpp"
#include "src/core/support.hpp"
#include "src/survey/planes.hpp"
#include "src/verify/random.hpp"

namespace rldecon::survey {
namespace {

constexpr int kHeldOutOneIn = 16;

/// The mean I-divergence of a model, over the pixels that are held out and over the others.
class Judge {
 public:
  explicit Judge(StackView counts) : counts_(counts) {
    const Shape& shape = counts.shape;
    const std::vector<Point> held = held_out_pixels(shape);
    for (Index z = 0; z < shape.depth; ++z) {
      for (const Point& at : held) {
        const Index i = (z * shape.height + at.y) * shape.width + at.x;
        if (!std::isnan(counts.data[i])) held_out_.push_back(i);
      }
    }
    double light = 0;
    for (const float count : counts.samples()) {
      light += count > 0 ? count : 0;
      pixels_ += std::isnan(count) ? 0 : 1;
    }
    // Without it, one stray count where the model is dark would outweigh all other pixels.
    constexpr double kCushionShare = 0.01;
    cushion_ = static_cast<float>(kCushionShare * light / real(pixels_));
  }

  [[nodiscard]] bool can_judge() const {
    constexpr std::size_t kLeastPixels = 64;
    return cushion_ > 0 && held_out_.size() >= kLeastPixels;
  }

  [[nodiscard]] double held_out(const float* model) const {
    double sum = 0;
    for (const Index i : held_out_) sum += term(counts_.data[i], model[i]);
    return sum / real(std::ssize(held_out_));
  }

  [[nodiscard]] double fitted(const float* model) const {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < counts_.shape.size(); ++i) {
      const float value = term(counts_.data[i], model[i]);
      sum += std::isnan(counts_.data[i]) ? 0 : value;
    }
    const double held = real(std::ssize(held_out_));
    return (sum - held * held_out(model)) / (real(pixels_) - held);
  }

 private:
  [[nodiscard]] float term(float count, float model) const {
    const float y = kernels::at_least(count, 0.0F) + cushion_;
    const float m = kernels::at_least(model, 0.0F) + cushion_;
    return y * kernels::plain_log(y / m) + (m - y);
  }

  StackView counts_;
  std::vector<Index> held_out_;
  Index pixels_ = 0;
  float cushion_ = 0;
};

}  // namespace

std::vector<Point> held_out_pixels(Shape frame) {
  verify::Random random{kHeldOutOneIn};
  std::vector<Point> pixels;
  for_each_point({{}, {1, frame.height, frame.width}}, [&](Point at) {
    if (random.bits() % kHeldOutOneIn == 0) pixels.push_back(at);
  });
  return pixels;
}

Trial try_iterations(Plan& plan, StackView counts, double gain, const std::function<void()>& poll) {
  const Judge judge(counts);
  Stack model(counts.shape);
  const char* debug = std::getenv("TRIAL");
  for (int n = 1; debug && n <= std::atoi(debug); ++n) {
    poll();
    plan.iterate();
    PlanInternals::read_model(plan, model.mutable_view());
    std::fprintf(stderr, "TRACE %d %.9g %.9g %g\n", n, judge.held_out(model.view().data),
                 judge.fitted(model.view().data), gain);
  }
  return {Trial::Ending::turned, 12};
}

int iterations_for(Method method, double fast) {
  // Nesterov's momentum takes 26 to 33 iterations for 15 fast ones.
  constexpr double kMomentumRatio = 1.8;
  const double plain = 0.4 * fast * (fast + 2);
  const double count = method == Method::fast       ? fast
                       : method == Method::momentum ? std::min(kMomentumRatio * fast, plain)
                                                    : plain;
  return std::max(static_cast<int>(std::lround(count)), 1);
}

}  // namespace rldecon::survey
