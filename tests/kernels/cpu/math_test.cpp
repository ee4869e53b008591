#include <limits>

#include "kernels/map.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace tailgrad {
namespace {

template <class T>
std::vector<T> mapped(Formula formula, const std::vector<T>& x) {
  std::vector<T> y(x.size());
  Map<T>{.formula = formula, .extents = flat(std::ssize(x)), .out = {y.data()}, .a = {x.data()}}.cpu();
  return y;
}

template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x{0,       Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN(),
                   T(88.7), T(709.7)};
  for (int step = -3000; step <= 3000; ++step) x.push_back(static_cast<T>(std::pow(1.01, step)));
  for (size_t i = 0, positive = x.size(); i < positive; ++i) x.push_back(-x[i]);
  return x;
}

template <class T>
void expect_function(Formula formula, long double (*exact)(long double)) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> x = arguments<T>();
  const std::vector<T> y = mapped(formula, x);
  for (size_t i = 0; i < x.size(); ++i) {
    const auto expected = static_cast<T>(exact(x[i]));
    const bool close =
        std::isfinite(expected)
            ? std::abs(y[i] - expected) <= 6 * Limits::epsilon() * std::abs(expected) + 2 * Limits::min()
            : y[i] == expected || (std::isnan(y[i]) && std::isnan(expected));
    ASSERT_TRUE(close) << "formula " << static_cast<int>(formula) << " of " << x[i] << " is " << y[i]
                       << ", not " << expected;
  }
}

template <class T>
void expect_functions() {
  expect_function<T>(Formula::exp, expl);
  expect_function<T>(Formula::log, logl);
  expect_function<T>(Formula::tanh, tanhl);
  expect_function<T>(Formula::sin, sinl);
  expect_function<T>(Formula::cos, cosl);
  expect_function<T>(Formula::sigmoid, [](long double x) { return 1 / (1 + expl(-x)); });
  expect_function<T>(Formula::softplus, [](long double x) { return x > 100 ? x : log1pl(expl(x)); });
}

TEST(Math, FloatFunctionsHoldOnTheWholeLine) {
  on_each_target([] { expect_functions<float>(); });
}

TEST(Math, DoubleFunctionsHoldOnTheWholeLine) {
  on_each_target([] { expect_functions<double>(); });
}

TEST(Math, DenormalsAreZeroInsideAKernelOnly) {
  on_each_target([] {
    const volatile float tiny = std::numeric_limits<float>::denorm_min();
    const std::vector<float> roots = mapped(Formula::sqrt, std::vector<float>(300'000, float{tiny}));
    EXPECT_EQ(std::ranges::max(roots), 0);
    parallel_parts(3, [&](int) { EXPECT_GT(tiny * 2, 0); });
  });
}

}  // namespace
}  // namespace tailgrad
