#include "autograd/choose_device.h"

#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad {
namespace {

// The gradients of a loss that passes through each family of kernels and through cuBLAS.
std::vector<float> probe(Device device) {
  constexpr int kNodes = 48;
  constexpr int kWidth = 8;
  Random random(1);
  const auto parameter = [&](const Shape& shape) {
    return Tensor::normal(shape, 0.5, random, {.device = device}).as_parameter();
  };
  EdgeList edges;
  for (int edge = 0; edge < 3 * kNodes; ++edge) {
    edges.sources.push_back(static_cast<int32_t>(random.below(kNodes)));
    edges.targets.push_back(edge % 3 == 0 ? 0 : static_cast<int32_t>(random.below(kNodes)));
  }
  const Adjacency graph(edges, kNodes, device);
  const Segments graphs(std::array{kNodes - 5, 5}, device);
  const Tensor times = parameter({kNodes});
  const Tensor row = parameter({kWidth});

  Tape tape;
  Tensor x = layer_norm(linear(time2vec(times, row, row), parameter({kWidth, kWidth}), row), row, row);
  x = x + edge_attention(x, x, message_passing(x, graph, Reduction::mean), graph, 2);
  x = x + graph_attention(x, x, x, graphs, 2);
  tape.backward(sum(lstm(reshape(x, {kNodes / 4, 4, kWidth}), parameter({2 * kWidth + 1, 4 * kWidth}))));
  return concat({times.grad(), row.grad()}, 0).to_vector();
}

void check_gpu() {
  const auto agree = [](float cpu, float gpu) { return std::abs(cpu - gpu) <= 1e-3F * (1 + std::abs(cpu)); };
  const std::vector<float> on_gpu = probe(Device::cuda);
  require(std::ranges::equal(probe(Device::cpu), on_gpu, agree),
          "no usable GPU: results on the {} differ from the CPU's", cuda::device_name());
}

}  // namespace

ChosenDevice choose_device(std::string_view request) {
  require(request == "auto" || request == "cpu" || request == "cuda",
          "the device must be auto, cpu or cuda, not '{}'", request);
  if (request == "cpu" || (request == "auto" && cuda::unavailable_reason())) return {Device::cpu, "cpu"};
  try {
    check_gpu();
  } catch (const Error& error) {
    if (request == "cuda") throw;
    return {Device::cpu, fmt::format("cpu ({})", error.what())};
  }
  return {Device::cuda, fmt::format("cuda ({})", cuda::device_name())};
}

}  // namespace tailgrad
