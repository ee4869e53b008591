// The elementary ops, against scalar loops.

#include <cmath>

#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

// A tensor's values on the host, read by their place on all four axes. An axis of size 1 repeats.
class Host {
 public:
  explicit Host(const Tensor& tensor)
      : values_(tensor.to_vector<double>()), sizes_(tensor.shape().padded()) {}
  double operator[](const Axes& at) const {
    int64_t place = 0;
    for (int axis = 0; axis < kMaxRank; ++axis)
      place = place * sizes_[axis] + (sizes_[axis] == 1 ? 0 : at[axis]);
    return values_.at(place);
  }

 private:
  std::vector<double> values_;
  Axes sizes_;
};

Tensor tabulate(const Shape& shape, const std::function<double(Axes)>& value_at) {
  std::vector<double> values(shape.size());
  for (int64_t i = 0; i < shape.size(); ++i) {
    Axes at{};
    int64_t left = i;
    for (int axis = kMaxRank - 1; axis >= 0; left /= shape.padded()[axis--])
      at[axis] = left % shape.padded()[axis];
    values[i] = value_at(at);
  }
  return Tensor::from(values, shape, {DType::float64});
}

double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }

struct Unary {
  const char* name;
  Tensor (*op)(const Tensor&);
  double (*scalar)(double);
  double low = -3;
  std::vector<double> extremes = {-1e4, -80, -20, -0x1p-20, 0, 0x1p-20, 20, 80, 1e4};
};

void add_unary(Table& table, const Unary& unary) {
  const auto problem = [unary](const Tensor& x) {
    return OpProblem{
        [=] { return unary.op(x); },
        [=] { return tabulate(x.shape(), [&, host = Host(x)](Axes at) { return unary.scalar(host[at]); }); }};
  };
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 7}, Shape{5, 130}}) {
    table.add(fmt::format("{}/{}", unary.name, shape),
              [=](OpInputs& in) { return problem(in.draw(shape, unary.low, 3)); });
  }
  table.vary_inputs(1);
  table
      .add(fmt::format("{}/extremes", unary.name),
           [=](OpInputs& in) { return problem(in.from(unary.extremes, {std::ssize(unary.extremes)})); })
      .smooth = false;
}

void add_unaries(Table& table) {
  using X = const Tensor&;
  const std::vector<double> positive{0x1p-100, 0x1p-20, 1, 1e4, 0x1p100};
  for (const Unary& unary : std::vector<Unary>{
           {"relu", relu, [](double x) { return larger(x, 0); }},
           {"elu", elu, [](double x) { return x > 0 ? x : std::expm1(x); }},
           {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
           {"tanh", tanh, [](double x) { return std::tanh(x); }},
           {"softplus", softplus, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
           {"exp", exp, [](double x) { return std::exp(x); }, -3, {-INFINITY, -1e4, -80, 0, 3, INFINITY}},
           {"log", log, [](double x) { return std::log(x); }, 0.1, positive},
           {"sqrt", sqrt, [](double x) { return std::sqrt(x); }, 0.1, positive},
           {"sin", sin, [](double x) { return std::sin(x); }},
           {"cos", cos, [](double x) { return std::cos(x); }},
           {"abs", abs, [](double x) { return std::abs(x); }},
           {"numbers", [](X x) { return (2 - x * 3) / 4 + 5 / (x + 7) - -x; },
            [](double x) { return (2 - x * 3) / 4 + 5 / (x + 7) + x; }}}) {
    add_unary(table, unary);
  }
}

struct Binary {
  const char* name;
  Tensor (*op)(const Tensor&, const Tensor&);
  double (*scalar)(double, double);
};

void add_binary(Table& table, const Binary& binary) {
  const auto problem = [binary](const Tensor& a, const Tensor& b, const Shape& result) {
    return OpProblem{[=] { return binary.op(a, b); },
                     [=] {
                       return tabulate(result, [&, left = Host(a), right = Host(b)](Axes at) {
                         return binary.scalar(left[at], right[at]);
                       });
                     }};
  };
  const int64_t rows = table.sizes.many_rows;
  for (const auto& shapes : std::vector<std::array<Shape, 3>>{{{{}, {}, {}}},
                                                              {{{0, 7}, {7}, {0, 7}}},
                                                              {{{3, 130}, {3, 130}, {3, 130}}},
                                                              {{{}, {4, 16}, {4, 16}}},
                                                              {{{rows, 7}, {7}, {rows, 7}}},
                                                              {{{5, 64}, {5, 1}, {5, 64}}},
                                                              {{{2, 1, 3, 1}, {4, 1, 5}, {2, 4, 3, 5}}},
                                                              {{{3, 1}, {1, 7}, {3, 7}}}}) {
    table
        .add(fmt::format("{}/{} with {}", binary.name, shapes[0], shapes[1]),
             [=](OpInputs& in) {
               const Tensor a = in.draw(shapes[0], -1, 3);
               return problem(a, in.draw(shapes[1], 0.5, 2), shapes[2]);
             })
        .large = shapes[2].size() > 1000;
  }
  table.vary_inputs(2);
  table.add(fmt::format("{}/a tensor used twice", binary.name), [=](OpInputs& in) {
    const Tensor x = in.draw({3, 7}, 0.5, 2);
    return problem(x, x, x.shape());
  });
}

void add_binaries(Table& table) {
  using X = const Tensor&;
  for (const Binary& binary :
       std::vector<Binary>{{"add", operator+, [](double a, double b) { return a + b; }},
                           {"subtract", operator-, [](double a, double b) { return a - b; }},
                           {"multiply", operator*, [](double a, double b) { return a * b; }},
                           {"divide", operator/, [](double a, double b) { return a / b; }},
                           {"maximum", maximum, larger},
                           {"minimum", minimum, [](double a, double b) { return -larger(-a, -b); }},
                           // Results that feed several ops, whose gradients share and hand on their memory.
                           {"diamond",
                            [](X a, X b) {
                              const Tensor c = a * b + a;
                              const Tensor d = (c + c) - b;
                              return d * c + (d + 1);
                            },
                            [](double a, double b) {
                              const double c = a * b + a;
                              return (2 * c - b) * (c + 1) + 1;
                            }}}) {
    add_binary(table, binary);
  }
}

Build matmul_case(int64_t m, int64_t k, int64_t n) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor a = in.draw({m, k});
    const Tensor b = in.draw({k, n});
    return {[=] { return matmul(a, b); },
            [=] {
              const auto x = a.to_vector<double>();
              const auto y = b.to_vector<double>();
              return tabulate({m, n}, [&](Axes at) {
                double total = 0;
                for (int64_t i = 0; i < k; ++i) total += x[at[2] * k + i] * y[i * n + at[3]];
                return total;
              });
            }};
  };
}

void add_products(Table& table) {
  const int64_t rows = table.sizes.many_rows;
  for (const auto& [m, k, n] : std::vector<std::array<int64_t, 3>>{{0, 3, 4},
                                                                   {3, 0, 4},
                                                                   {3, 4, 0},
                                                                   {1, 1, 1},
                                                                   {1, 130, 7},
                                                                   {33, 64, 1},
                                                                   {9, 1, 130},
                                                                   {37, 130, 256},
                                                                   {70, 64, 64},
                                                                   {rows, 7, 16},
                                                                   {5, 7, 3}}) {
    table.add(fmt::format("matmul/{} x {} x {}", m, k, n), matmul_case(m, k, n)).large = m * k * n > 100'000;
  }
  table.vary_inputs(2);
}

// Without an axis, over everything.
Build reduce_case(Reduction reduction, const Shape& shape, std::optional<int> axis) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw(shape, -1, 2);
    const Shape full = axis ? shape.around(*axis) : Shape{1, shape.size(), 1};
    return {[=] {
              if (axis) return reduce(reduction, x, *axis);
              return reduction == Reduction::sum ? sum(x) : reduction == Reduction::mean ? mean(x) : max(x);
            },
            [=] {
              const Host host(reshape(detach(x), full));
              const Tensor reduced = tabulate(full.with(1, 1), [&](Axes at) {
                double total = reduction == Reduction::max ? -INFINITY : 0;
                for (; at[2] < full[1]; ++at[2]) {
                  total = reduction == Reduction::max ? larger(total, host[at]) : total + host[at];
                }
                return reduction == Reduction::mean ? total / static_cast<double>(full[1]) : total;
              });
              return reshape(reduced, axis ? shape.without(*axis) : Shape{});
            }};
  };
}

void add_reductions(Table& table) {
  const int64_t rows = table.sizes.many_rows;
  table.add("sum/nothing", reduce_case(Reduction::sum, {0, 7}, 0));
  for (const Reduction reduction : kReductions) {
    for (const auto& [shape, axis] : std::vector<std::pair<Shape, int>>{{{0, 7}, 1},
                                                                        {{1, 1}, 0},
                                                                        {{rows, 7}, 0},
                                                                        {{rows, 16}, 0},
                                                                        {{rows, 7}, 1},
                                                                        {{3, rows}, 1},
                                                                        {{33, 130}, 0},
                                                                        {{33, 130}, -1},
                                                                        {{2, 300, 64}, 1},
                                                                        {{2, 3, 4, 5}, 2}}) {
      table
          .add(fmt::format("{}/{} over axis {}", name(reduction), shape, axis),
               reduce_case(reduction, shape, axis))
          .large = shape.size() > 5000;
    }
    table.vary_inputs(1);
    for (const Shape& shape : {Shape{}, Shape{table.sizes.hub_edges}, Shape{7, 130}}) {
      table.add(fmt::format("{}/all of {}", name(reduction), shape), reduce_case(reduction, shape, {}))
          .large = shape.size() > 5000;
    }
    table.vary_inputs(1);
  }
}

void add_layouts(Table& table) {
  for (const Shape& shape : {Shape{0, 3}, Shape{3, 1}, Shape{33, 130}, Shape{4, 64}, Shape{2, 3, 5, 7}}) {
    table.add(fmt::format("transpose/{}", shape), [=](OpInputs& in) -> OpProblem {
      const Tensor x = in.draw(shape);
      return {[=] { return transpose(x); },
              [=] {
                return tabulate(shape.with(-2, shape[-1]).with(-1, shape[-2]),
                                [host = Host(x)](Axes at) { return host[{at[0], at[1], at[3], at[2]}]; });
              }};
    });
    table.add(fmt::format("reshape/{}", shape), [=](OpInputs& in) -> OpProblem {
      const Tensor x = in.draw(shape);
      return {[=] { return reshape(reshape(x, {1, x.size()}), {x.size()}); },
              [=] { return Tensor::from(x.to_vector<double>(), {x.size()}, x.options()); }};
    });
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int slot = kMaxRank - shape.rank() + axis;
      const int64_t size = shape[axis];
      table.add(fmt::format("slice/{} on axis {}", shape, axis), [=](OpInputs& in) -> OpProblem {
        const Tensor x = in.draw(shape);
        return {[=] { return slice(x, axis, size / 3, size - size / 4); },
                [=] {
                  return tabulate(shape.with(axis, size - size / 4 - size / 3), [&, host = Host(x)](Axes at) {
                    at[slot] += size / 3;
                    return host[at];
                  });
                }};
      });
      table.add(fmt::format("concat/{} used twice on axis {}", shape, axis), [=](OpInputs& in) -> OpProblem {
        const Tensor a = in.draw(shape);
        const Tensor b = in.draw(shape.with(axis, 2));
        return {[=] { return concat({a, b, a}, axis); },
                [=] {
                  return tabulate(shape.with(axis, 2 * size + 2),
                                  [&, outer = Host(a), inner = Host(b)](Axes at) {
                                    at[slot] %= size + 2;
                                    if (at[slot] < size) return outer[at];
                                    at[slot] -= size;
                                    return inner[at];
                                  });
                }};
      });
    }
  }
  table.vary_inputs(2);
}

Build gather_case(int64_t count, int64_t rows, int64_t width) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = in.draw({rows, width});
    std::vector<int32_t> ids(count);
    for (int32_t& id : ids) id = static_cast<int32_t>(in.random.below(rows));
    return {[=] { return gather(x, Index(ids, rows, x.device())); },
            [=] {
              return tabulate({count, width},
                              [&, host = Host(x)](Axes at) { return host[{0, 0, ids[at[2]], at[3]}]; });
            }};
  };
}

void add_gathers(Table& table) {
  table.add("gather/no ids", gather_case(0, 3, 7));
  table.add("gather/few of many rows", gather_case(5, 300, 4));
  table.add("gather/one row very often", gather_case(table.sizes.hub_edges, 1, 4)).large = true;
  table.add("gather/many ids", gather_case(table.sizes.many_rows, 70, 7)).large = true;
  for (const int64_t width : kWidths)
    table.add(fmt::format("gather/width {}", width), gather_case(40, 5, width));
  table.vary_inputs(1);
}

}  // namespace

void add_elementary_cases(Table& table) {
  add_unaries(table);
  add_binaries(table);
  add_products(table);
  add_reductions(table);
  add_layouts(table);
  add_gathers(table);
}

}  // namespace tailgrad
