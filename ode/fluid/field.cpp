#include "ode/fluid/field.h"

#include <algorithm>

#include "autograd/op.h"

namespace tailgrad::fluid {
namespace {

DeviceArray<double> with_aligned_rows(const Tensor& matrix) {
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  DeviceArray<double> packed(rows * aligned(columns), Device::cpu);
  std::fill_n(packed.data(), packed.size(), 0);
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(matrix.data<double>() + row * columns, columns, packed.data() + row * aligned(columns));
  }
  return packed;
}

using PackedLayers = std::shared_ptr<const std::vector<PackedLayer>>;

// The parameters as the evaluations take them. Their op comes before those, so its rule runs after theirs and
// can settle their backlog.
struct SharedParameters {
  Tensor values;
  const double* data = nullptr;
  Backlog* backlog = nullptr;
};

SharedParameters with_backlog(const Tensor& flat, const PackedLayers& layers, int64_t rows) {
  constexpr int64_t kWaitingRows = 24;
  Op op("fluid parameters", flat);
  if (!op.needs_gradient() || rows == 0) return {flat};
  auto* backlog =
      new (op.saved<Backlog>(1)) Backlog{*layers, std::max<int64_t>(kWaitingRows / rows, 1) * rows};
  backlog->values = op.saved<double>(backlog->size());
  const Tensor values = op.result_viewing(flat, flat.shape());
  op.backward(values, [flat, layers, backlog](Backward& pass) {
    const Output<double> gradient = pass.into<double>(flat);
    pass.run(Map<double>{Formula::copy, tailgrad::flat(flat.size()), gradient, {pass.gradient<double>()}});
    backlog->settle(gradient.data);
  });
  return {values, values.data<double>(), backlog};
}

Tensor fused_field(const FieldPattern& pattern, const PackedLayers& layers, const SharedParameters& shared,
                   bool linear, const Tensor& x, Dynamics::Inputs inputs) {
  const Tensor& entries = inputs[0];
  const Tensor& inflow = inputs[1];
  const Tensor parameters = layers->empty() ? Tensor() : inputs[2];
  Op op("fluid field", x, entries, inflow, parameters);
  op.require_fit(x.shape() == inflow.shape(), x, inflow, "the state needs a row for each setting");
  FieldKernel kernel{&pattern,
                     *layers,
                     linear,
                     x.shape()[0],
                     x.data<double>(),
                     entries.data<double>(),
                     parameters.defined() ? parameters.data<double>() : nullptr};
  kernel.saved = op.saved<double>(kernel.saved_size());
  // A checkpoint evaluates on another tape, with a copy.
  if (kernel.parameters == shared.data) kernel.backlog = shared.backlog;
  const Tensor slope = op.result(x.shape());
  kernel.forward(inflow.data<double>(), slope.mutable_data<double>());
  op.backward(slope, [kernel, layers, x, entries, inflow, parameters](Backward& pass) {
    kernel.backward(pass.gradient<double>(), {pass.into_or_scratch<double>(x), pass.into<double>(entries),
                                              pass.into<double>(inflow), pass.into<double>(parameters)});
  });
  return slope;
}

}  // namespace

Dynamics plain_dynamics(const StateSpace& space, const Field& field) {
  std::vector<Tensor> inputs{field.rates.entries, field.rates.inflow};
  for (const Layer& layer : field.network) inputs.insert(inputs.end(), {layer.weight, layer.bias});
  const auto slope = [&space, linear = field.linear](double, const Tensor& x, Dynamics::Inputs in) {
    const Tensor theta = linear ? x : x * space.processor_share(x);
    const Tensor fluid = sum_columns(pick_columns(theta, space.sources) * in[0], space.targets) + in[1];
    Tensor learned = x;
    for (size_t i = 2; i < in.size(); i += 2)
      learned = matmul(i == 2 ? learned : elu(learned), in[i]) + in[i + 1];
    return in.size() > 2 ? fluid + learned : fluid;
  };
  return {slope, std::move(inputs)};
}

Dynamics fused_dynamics(const StateSpace& space, const Field& field) {
  const int64_t rows = field.rates.inflow.shape()[0];
  require(space.device() == Device::cpu, "the fused fluid field runs only on the CPU");
  require(field.rates.entries.shape() == Shape{rows, space.pattern.entries()} &&
              field.rates.inflow.shape() == Shape{rows, space.phases()},
          "the fluid field's rates are not those of its state space");

  // The parameters are one input, so that an evaluation claims one gradient for them all.
  std::vector<PackedLayer> layers;
  std::vector<Tensor> flat;
  int64_t at = 0;
  int64_t width = space.phases();
  for (const auto& [weight, bias] : field.network) {
    const int64_t out = weight.shape()[-1];
    require(weight.shape() == Shape{width, out} && bias.size() == (layers.empty() ? rows : 1) * out,
            "the fluid field's layer {} has the shapes {} and {}", layers.size(), weight.shape(),
            bias.shape());
    layers.push_back({width, out, with_aligned_rows(weight), with_aligned_rows(transpose(detach(weight))), at,
                      at + weight.size()});
    flat.insert(flat.end(), {reshape(weight, {weight.size()}), reshape(bias, {bias.size()})});
    at += weight.size() + bias.size();
    width = out;
  }
  require(layers.size() != 1 && width == space.phases(),
          "the fluid field's network needs a hidden layer, and an output for each phase");

  const auto packed = std::make_shared<const std::vector<PackedLayer>>(std::move(layers));
  const SharedParameters shared =
      flat.empty() ? SharedParameters{} : with_backlog(concat(flat, 0), packed, rows);
  std::vector<Tensor> inputs{field.rates.entries, field.rates.inflow};
  if (!flat.empty()) inputs.push_back(shared.values);
  return {[&space, packed, shared, linear = field.linear](double, const Tensor& x, Dynamics::Inputs in) {
            return fused_field(space.pattern, packed, shared, linear, x, in);
          },
          std::move(inputs)};
}

}  // namespace tailgrad::fluid
