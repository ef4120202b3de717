#include "src/job/choosing/trial.hpp"

#include <cmath>

#include "kernels/elementary.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/measure/planes.hpp"
#include "src/verify/random.hpp"

namespace rldecon::measure {
namespace {

constexpr int kHeldOutOneIn = 16;
/// This many go as far as 1500 plain iterations. Beyond that, errors in the PSF outweigh any gain.
constexpr int kMostIterations = 60;

/// Whether the terms have risen by more than the standard error of that rise.
bool has_risen(const std::vector<double>& before, const std::vector<double>& after) {
  double rise = 0;
  double squares = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    rise += after[i] - before[i];
    squares += (after[i] - before[i]) * (after[i] - before[i]);
  }
  return rise >= std::sqrt(squares);
}

/// The mean I-divergence of a model, over the pixels that are held out and over the others.
class Judge {
 public:
  Judge(StackView counts, StackView mask) : counts_(counts) {
    double light = 0;
    for (Index i = 0; i < counts.shape.size(); ++i) {
      if (std::isnan(counts.data[i])) continue;
      light += std::max(counts.data[i], 0.0F);
      ++pixels_;
      if (mask.data[i] == 0) held_out_.push_back(i);
    }
    // Without a cushion, one stray count where the model is dark would outweigh all other pixels.
    constexpr double kCushionShare = 0.01;
    cushion_ = static_cast<float>(kCushionShare * light / real(pixels_));
  }

  [[nodiscard]] bool can_judge() const {
    constexpr std::size_t kLeastPixels = 64;
    return cushion_ > 0 && held_out_.size() >= kLeastPixels;
  }

  /// From now on, each pixel counts by the light that this model puts on it.
  void weigh_by(StackView model) {
    weights_ = Stack(model);
    const float darkest = std::ranges::min(model.samples());
    for (float& weight : weights_.mutable_view().samples()) weight += cushion_ - darkest;
  }

  /// Each pixel's term.
  [[nodiscard]] std::vector<double> held_out(const float* model) const {
    std::vector<double> terms;
    terms.reserve(held_out_.size());
    for (const Index i : held_out_) terms.push_back(term(i, model[i]));
    return terms;
  }

  [[nodiscard]] double fitted(const float* model) const {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < counts_.shape.size(); ++i) {
      const float value = term(i, model[i]);
      sum += std::isnan(counts_.data[i]) ? 0 : value;
    }
    const double held = real(std::ssize(held_out_));
    return (sum - held * mean_of(held_out(model))) / (real(pixels_) - held);
  }

 private:
  [[nodiscard]] float term(Index i, float model) const {
    const float y = kernels::at_least(counts_.data[i], 0.0F) + cushion_;
    const float m = kernels::at_least(model, 0.0F) + cushion_;
    const float* weights = weights_.view().data;
    return (weights != nullptr ? weights[i] : 1) * (y * kernels::plain_log(y / m) + (m - y));
  }

  StackView counts_;
  Stack weights_;
  std::vector<Index> held_out_;
  Index pixels_ = 0;
  float cushion_ = 0;
};

/// The two divergences after `n` iterations.
struct Look {
  double n;
  double held_out;
  double fitted;
};

/// What an iteration learns of the specimen lowers both divergences. What it learns of the noise
/// lowers the fitted one and raises the other as much. The first falls as a power of n, and the
/// held-out divergence turns where the two are equal.
double extrapolate_turn(const Look& first, const Look& middle, const Look& last) {
  // The held-out pixels are a sample, and cannot show a smaller ratio.
  constexpr double kLeastNoiseShare = 0.07;
  constexpr double kLeastPower = 2;
  const auto specimen = [](const Look& from, const Look& to) {
    return (from.fitted - to.fitted + from.held_out - to.held_out) / std::log(to.n / from.n);
  };
  const double now = specimen(middle, last);
  const double before = specimen(first, middle);
  if (now <= 0 || before <= 0) return last.n;
  const double noise =
      (middle.fitted - last.fitted - middle.held_out + last.held_out) / std::log(last.n / middle.n);
  const double power =
      std::max(2 * std::log(before / now) / std::log(last.n / first.n), kLeastPower);
  const double turn =
      std::sqrt(middle.n * last.n) * std::pow(std::max(noise / now, kLeastNoiseShare), -1 / power);
  return std::clamp<double>(turn, last.n, kMostIterations);
}

}  // namespace

Stack trial_mask(StackView counts) {
  verify::Random random{kHeldOutOneIn};
  Stack mask(counts.shape);
  for (Index i = 0; i < counts.shape.size(); ++i) {
    const bool held_out = random.bits() % kHeldOutOneIn == 0;
    mask.mutable_view().data[i] = held_out || std::isnan(counts.data[i]) ? 0 : 1;
  }
  return mask;
}

Trial try_iterations(Plan& plan, StackView counts, StackView mask, int budget,
                     const std::function<void()>& poll) {
  Judge judge(counts, mask);
  if (!judge.can_judge()) return {};
  const int last = std::min(budget, kMostIterations);
  Stack model(counts.shape);
  std::vector<Look> looks;
  std::vector<double> best_terms;
  int best = 0;
  // A z-stack goes on sharpening along z in ways that hardly change its image, while the noise that
  // it fits in its wide dark would end the trial. So it is judged where its light is, and gets the
  // middle of the numbers that those pixels cannot tell from the best.
  const bool is_stack = counts.shape.depth > 1;
  int as_good = 0;
  const auto turn = [&](int tried) {
    return Trial{std::floor((best + as_good) / 2.0), true, tried};
  };
  // No fewer are ever best.
  constexpr int kFirst = 3;
  plan.iterate(kFirst - 1);
  for (int n = kFirst; n <= last; ++n) {
    poll();
    plan.iterate();
    PlanInternals::read_model(plan, model.mutable_view());
    if (is_stack && n == kFirst) judge.weigh_by(model.view());
    const std::vector<double> terms = judge.held_out(model.view().data);
    if (n == kFirst || mean_of(terms) < mean_of(best_terms)) {
      best = as_good = n;
      best_terms = terms;
    } else if (is_stack && !has_risen(best_terms, terms)) {
      as_good = n;
    }
    // Momentum makes the divergence ripple, so one rise is not yet the turn.
    if (n >= as_good + std::max(2, best / 4)) return turn(n);
    if (n == last * 5 / 12 || n == last * 2 / 3 || n == last) {
      looks.push_back({real(n), mean_of(terms), judge.fitted(model.view().data)});
    }
  }
  if (best < last - 1) return turn(last);
  return {extrapolate_turn(looks.at(0), looks.at(1), looks.at(2)), false, last};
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

}  // namespace rldecon::measure
