// The fused dense ops, against plain compositions of elementary ones.

#include <cmath>

#include "autograd/ops/l2_normalize.h"
#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

Tensor column(const Tensor& x) { return reshape(x, {x.size(), 1}); }

Tensor plain_log_softmax(const Tensor& x) {
  const Tensor shifted = x - column(detach(max(x, 1)));
  return shifted - column(log(sum(exp(shifted), 1)));
}

Tensor plain_lstm(const Tensor& x, const Tensor& weights) {
  const int64_t batch = x.shape()[0];
  const int64_t hidden = weights.shape()[1] / 4;
  const Tensor ones = Tensor::full({batch, 1}, 1, x.options());
  Tensor state = Tensor::zeros({batch, hidden}, x.options());
  Tensor cell = state;
  for (int64_t step = 0; step < x.shape()[1]; ++step) {
    const Tensor input = reshape(slice(x, 1, step, step + 1), x.shape().without(1));
    const Tensor sums = matmul(concat({state, input, ones}, 1), weights);
    const auto gate = [&](int64_t number) { return slice(sums, 1, number * hidden, (number + 1) * hidden); };
    cell = sigmoid(gate(1)) * cell + sigmoid(gate(0)) * tanh(gate(2));
    state = sigmoid(gate(3)) * tanh(cell);
  }
  return state;
}

// Adds the op at each width, with no rows, with many, and with its inputs varied.
void add_shapes(Table& table, std::string_view op, int inputs, const std::function<Build(Shape)>& build) {
  const int64_t rows = table.sizes.many_rows;
  std::vector<Shape> shapes{{0, 7}, {rows, 7}, {rows, 16}, {3, 1030}};
  for (const int64_t width : kWidths) shapes.push_back({width == 64 ? 35 : 5, width});
  shapes.push_back({3, 5});
  for (const Shape& shape : shapes) {
    if (shape[0] == 0 && (op == "cross_entropy" || op == "mse")) continue;  // a mean of nothing is an error
    table.add(fmt::format("{}/{}", op, shape), build(shape)).large = shape[0] == rows;
  }
  table.vary_inputs(inputs);
}

Build linear_case(const Shape& shape, Activation activation) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape.with(-1, 9));
    const Tensor weight = in.draw({9, shape[-1]});
    const Tensor bias = in.draw({shape[-1]});
    return {[=] { return linear(x, weight, bias, activation); },
            [=] {
              const Tensor y = reshape(matmul(reshape(x, {shape.size_before(-1), 9}), weight), shape) + bias;
              return activation == Activation::relu ? relu(y) : y;
            }};
  };
}

OpProblem softmax_problem(const Tensor& x) {
  return {[=] { return softmax(x); }, [=] { return exp(plain_log_softmax(x)); }};
}

Build softmax_case(const Shape& shape, double low = -2, double high = 2) {
  return [=](OpInputs& in) { return softmax_problem(in.draw(shape, low, high)); };
}

Build log_softmax_case(const Shape& shape, double low = -2, double high = 2) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape, low, high);
    return {[=] { return log_softmax(x); }, [=] { return plain_log_softmax(x); }};
  };
}

Build cross_entropy_case(const Shape& shape, double low = -2, double high = 2) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape, low, high);
    std::vector<int32_t> labels(shape[0]);
    std::vector<double> one_hot(shape.size());
    for (int64_t row = 0; row < shape[0]; ++row) {
      labels[row] = static_cast<int32_t>(in.random.below(shape[1]));
      one_hot[row * shape[1] + labels[row]] = 1;
    }
    return {[=] { return cross_entropy(x, Index(labels, shape[1], x.device())); },
            [=] { return -mean(sum(plain_log_softmax(x) * Tensor::from(one_hot, shape, x.options()), 1)); }};
  };
}

void add_softmaxes(Table& table) {
  for (const auto& [op, build] : {std::pair{"softmax", &softmax_case},
                                  {"log_softmax", &log_softmax_case},
                                  {"cross_entropy", &cross_entropy_case}}) {
    add_shapes(table, op, 1, [build = build](const Shape& shape) { return build(shape, -2, 2); });
    table.add(fmt::format("{}/logits near 1e4", op), build({5, 7}, 1e4 - 4, 1e4));
    table.add(fmt::format("{}/logits near -1e4", op), build({5, 130}, -1e4, -1e4 + 4));
    table.add(fmt::format("{}/logits from -1e4 to 1e4", op), build({5, 7}, -1e4, 1e4));
  }
  table
      .add("softmax/masked by -infinity",
           [](OpInputs& in) {
             return softmax_problem(in.from({-INFINITY, 1, 2, 0, -INFINITY, -INFINITY}, {2, 3}));
           })
      .smooth = false;
}

Build layer_norm_case(const Shape& shape, double centre = 0) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape, centre - 2, centre + 2);
    const Tensor gain = in.draw({shape[1]});
    const Tensor bias = in.draw({shape[1]});
    return {[=] { return layer_norm(x, gain, bias); },
            [=] {
              const Tensor centred = x - column(mean(x, 1));
              return centred / column(sqrt(mean(centred * centred, 1) + 1e-5)) * gain + bias;
            }};
  };
}

Build dropout_case(const Shape& shape) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape);
    return {[=] { return dropout(x, 0.3, 5); },
            [=] { return x * dropout(Tensor::full(shape, 1, x.options()), 0.3, 5); }};
  };
}

Build mse_case(const Shape& shape) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor a = in.draw(shape);
    const Tensor b = in.draw(shape);
    return {[=] { return mse(a, b); },
            [=] { return sum(a * a - 2 * a * b + b * b) / static_cast<double>(shape.size()); }};
  };
}

Build pinball_case(const Shape& shape) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor prediction = in.draw(shape);
    const Tensor target = in.draw({shape[0], 1});
    const Tensor tau = in.constant({shape[1]}, 0.05, 0.99);
    return {[=] { return pinball(prediction, target, tau); },
            [=] { return maximum(tau * (target - prediction), (1 - tau) * (prediction - target)); }};
  };
}

Build time2vec_case(const Shape& shape, double latest = 3) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor times = in.draw({shape[0]}, -1, latest);
    const Tensor frequencies = in.draw({shape[1]});
    const Tensor phases = in.draw({shape[1]});
    return {[=] { return time2vec(times, frequencies, phases); },
            [=] {
              const Tensor angles = column(times) * frequencies + phases;
              return concat({slice(angles, 1, 0, 1), sin(slice(angles, 1, 1, shape[1]))}, 1);
            }};
  };
}

Build lstm_case(const Shape& shape, int64_t hidden, double input_size = 2) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape, -input_size, input_size);
    const int64_t joined = hidden + shape[2] + 1;
    const double bound = 2 / std::sqrt(joined);
    const Tensor weights = in.draw({joined, 4 * hidden}, -bound, bound);
    return {[=] { return lstm(x, weights); }, [=] { return plain_lstm(x, weights); }};
  };
}

void add_lstms(Table& table) {
  table.add("lstm/saturated gates", lstm_case({9, 4, 3}, 7, 100)).slack = 10;
  for (const auto& [shape, hidden] : std::vector<std::pair<Shape, int64_t>>{{{0, 2, 3}, 4},
                                                                            {{3, 2, 0}, 4},
                                                                            {{1, 1, 1}, 1},
                                                                            {{5, 3, 2}, 1},
                                                                            {{4, 2, 15}, 16},
                                                                            {{3, 3, 33}, 32},
                                                                            {{19, 20, 5}, 64},
                                                                            {{5, 3, 7}, 130},
                                                                            {{2, 2, 130}, 256},
                                                                            {{1, 2, 512}, 512},
                                                                            {{1027, 3, 2}, 7},
                                                                            {{1025, 2, 1}, 33},
                                                                            {{9, 4, 3}, 7}}) {
    table.add(fmt::format("lstm/{}, hidden {}", shape, hidden), lstm_case(shape, hidden)).large =
        hidden > 64 || shape.size() > 500;
  }
  table.vary_inputs(2);
}

}  // namespace

void add_fused_cases(Table& table) {
  add_shapes(table, "linear", 3, [](const Shape& shape) { return linear_case(shape, Activation::none); });
  table.add("linear/a vector", linear_case({7}, Activation::none));
  table.add("linear/three axes", linear_case({2, 3, 7}, Activation::none));
  add_shapes(table, "linear_relu", 3,
             [](const Shape& shape) { return linear_case(shape, Activation::relu); });
  add_softmaxes(table);
  add_shapes(table, "layer_norm", 3, [](const Shape& shape) { return layer_norm_case(shape); });
  // There a float32 mean moves in steps of 1e-3. A variance taken from the mean of squares would be off by
  // units.
  table.add("layer_norm/values near 1e4", layer_norm_case({5, 130}, 1e4)).slack = 400;
  add_shapes(table, "l2_normalize", 1, [](const Shape& shape) -> Build {
    return [=](OpInputs& in) -> OpProblem {
      const Tensor x = in.draw(shape);
      return {[=] { return l2_normalize(x, 0.5); }, [=] { return x / column(sqrt(sum(x * x, 1) + 0.5)); }};
    };
  });
  add_shapes(table, "dropout", 1, dropout_case);
  add_shapes(table, "mse", 2, mse_case);
  add_shapes(table, "pinball", 2, pinball_case);
  add_shapes(table, "time2vec", 3, [](const Shape& shape) { return time2vec_case(shape); });
  table.add("time2vec/times up to 1000", time2vec_case({33, 16}, 1000)).slack = 20;
  add_lstms(table);
}

}  // namespace tailgrad
