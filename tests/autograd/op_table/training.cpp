// The optimizers, against their formulas in elementary ops.

#include <cmath>

#include "nn/optimizers.h"
#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

constexpr int kSteps = 3;

// The values after a few steps down sum(curvature * x * x) / 2.
template <class Kind, class Settings>
Tensor descend(const Tensor& start, const Tensor& curvature, const Settings& settings, double max_norm) {
  const std::array x{start.as_parameter()};
  Kind optimizer(x, settings);
  for (int step = 0; step < kSteps; ++step) {
    Tape tape;
    tape.backward(sum(curvature * x[0] * x[0]) / 2);
    optimizer.clip_gradients(max_norm);
    optimizer.step();
  }
  return x[0].copy();
}

Tensor clipped(const Tensor& gradient, double max_norm) {
  return gradient * std::min(1.0, max_norm / sqrt(sum(gradient * gradient)).item());
}

Build sgd_case(int64_t size, double max_norm) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor start = in.constant({size});
    const Tensor curvature = in.constant({size}, 0.5, 2);
    return {[=] { return descend<Sgd>(start, curvature, SgdSettings{0.25, 0.5}, max_norm); },
            [=] {
              Tensor x = start;
              Tensor velocity = x * 0;
              for (int step = 0; step < kSteps; ++step) {
                velocity = 0.5 * velocity + clipped(curvature * x, max_norm);
                x = x - 0.25 * velocity;
              }
              return x;
            }};
  };
}

Build adam_case(int64_t size, double max_norm) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor start = in.constant({size}, 0.5, 2);
    const Tensor curvature = in.constant({size});
    return {[=] { return descend<Adam>(start, curvature, AdamSettings{0.1, 0.8, 0.9, 1e-3, 0.5}, max_norm); },
            [=] {
              Tensor x = start;
              Tensor first = x * 0;
              Tensor second = x * 0;
              for (int step = 1; step <= kSteps; ++step) {
                const Tensor gradient = clipped(curvature * x, max_norm);
                first = 0.8 * first + 0.2 * gradient;
                second = 0.9 * second + 0.1 * gradient * gradient;
                const Tensor spread = sqrt(second / (1 - std::pow(0.9, step))) + 1e-3;
                x = 0.95 * x - 0.1 * first / (1 - std::pow(0.8, step)) / spread;
              }
              return x;
            }};
  };
}

// Each step uses two rows in three, from the last to the first.
Build row_adam_case(int32_t count, int64_t width) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor start = in.constant({count, width}, 0.5, 2);
    const Tensor curvature = in.constant({count, width});
    const auto rows_of = [=](int step) {
      std::vector<int32_t> rows;
      for (int32_t row = count - 1; row >= 0; --row) {
        if ((row + step) % 3 != 0) rows.push_back(row);
      }
      return rows;
    };
    return {[=] {
              const Tensor table = start.copy();
              RowAdam optimizer(table, {0.1, 0.8, 0.9, 1e-3, 0.5});
              for (int step = 1; step <= kSteps; ++step) {
                const Index rows(rows_of(step), count, table.device());
                Tape tape;
                const Tensor x = optimizer.use(rows);
                tape.backward(sum(gather(curvature, rows) * x * x) / 2);
                optimizer.clip_gradients(0.5);
                optimizer.step();
              }
              return table;
            },
            [=] {
              Tensor x = start;
              Tensor first = x * 0;
              Tensor second = x * 0;
              for (int step = 1; step <= kSteps; ++step) {
                std::vector<double> mask(count);
                for (const int32_t row : rows_of(step)) mask[row] = 1;
                const Tensor used = Tensor::from(mask, {count, 1}, x.options());
                const Tensor gradient = clipped(used * curvature * x, 0.5);
                first = first + used * 0.2 * (gradient - first);
                second = second + used * 0.1 * (gradient * gradient - second);
                const Tensor spread = sqrt(second / (1 - std::pow(0.9, step))) + 1e-3;
                x = x - used * (0.05 * x + 0.1 * first / (1 - std::pow(0.8, step)) / spread);
              }
              return x;
            }};
  };
}

}  // namespace

void add_training_cases(Table& table) {
  for (const auto& [count, width] : {std::pair(2, 1), {7, 6}, {40, 33}})
    table.add(fmt::format("row_adam/{} rows of {}", count, width), row_adam_case(count, width));
  for (const int64_t size : {1, 7, 130, table.sizes.hub_edges}) {
    for (const double max_norm : {0.5, 1e6}) {
      const std::string details = fmt::format("{} values, clipped at {}", size, max_norm);
      table.add("sgd/" + details, sgd_case(size, max_norm)).large = size > 130;
      table.add("adam/" + details, adam_case(size, max_norm)).large = size > 130;
    }
  }
}

}  // namespace tailgrad
