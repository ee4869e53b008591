#include <atomic>

#include "autograd/gradient_check.h"
#include "nn/graph_layers.h"
#include "nn/optimizers.h"
#include "tests/autograd/expect.h"

namespace tailgrad {
namespace {

using testing::HasSubstr;

void set(const Tensor& parameter, std::initializer_list<double> values) {
  parameter.assign(Tensor::from(values, parameter.shape()));
}

void set(const Linear& layer, double weight, double bias) {
  set(layer.weight, {weight});
  set(layer.bias, {bias});
}

// The path 0 - 1 - 2 and the lone node 3, with the features 1, 2, 3, 4.
Adjacency path() { return {{{0, 1, 1, 2}, {1, 0, 2, 1}}, 4}; }
Tensor features() { return Tensor::from({1, 2, 3, 4}, {4, 1}); }

TEST(Parameters, AreNamedAndSeededByTheirPath) {
  const Parameters parameters(7);
  const Linear first(parameters / "first", 2, 3);
  const Mlp mlp(parameters / "net" / "mlp", {2, 3, 1});
  std::string names;
  for (const auto& [name, tensor] : parameters.named()) names += name + to_string(tensor.shape()) + " ";
  EXPECT_EQ(names,
            "first.bias[3] first.weight[2, 3] net.mlp.0.bias[3] net.mlp.0.weight[2, 3] net.mlp.1.bias[1] "
            "net.mlp.1.weight[3, 1] ");
  EXPECT_EQ((parameters / "net").list().size(), 4);
  const std::vector<float> weight = mlp.layers[0].weight.to_vector();
  EXPECT_EQ(Linear(Parameters(7) / "net.mlp.0", 2, 3).weight.to_vector(), weight);
  EXPECT_NE(Linear(Parameters(8) / "net.mlp.0", 2, 3).weight.to_vector(), weight);
  EXPECT_NE(first.weight.to_vector(), weight);
  EXPECT_EQ(error_of([&] { Linear(parameters / "first", 2, 3); }), "two parameters are named first.weight");
}

TEST(Parameters, AreAssignedAllOrNone) {
  const Parameters parameters(1);
  const LayerNorm norm(parameters, 2);
  NamedTensors saved = parameters.snapshot();
  set(norm.bias, {5, 6});
  const Tensor weight = std::exchange(saved["weight"], Tensor::zeros({3}));
  EXPECT_EQ(error_of([&] { parameters.assign(saved, "m"); }),
            "m: the tensor weight has the shape [3], not [2]");
  EXPECT_EQ(error_of([&] { parameters.assign({}, "m"); }), "m: the tensor bias is missing");
  EXPECT_TRUE(holds(norm.bias, {5, 6}));
  saved["weight"] = weight;
  parameters.assign(saved);
  EXPECT_TRUE(holds(norm(Tensor::from({0, 200}, {2})), {-1, 1}));
}

TEST(Layers, MlpHasAReluBetweenItsLayersOnly) {
  const Mlp mlp(Parameters(1), {1, 1, 1});
  set(mlp.layers[0], 1, -2);
  set(mlp.layers[1], -3, 1);
  EXPECT_TRUE(holds(mlp(features()), {1, 1, -2, -5}));
}

TEST(Layers, GcnNormalisesByBothDegrees) {
  const Gcn gcn(Parameters(1), 1, 1);
  set(gcn.weight, {2});
  set(gcn.bias, {10});
  const double root6 = std::sqrt(6);  // with self-loops the degrees are 2, 3, 2 and 1
  EXPECT_TRUE(
      holds(gcn(features(), path()), {11 + 4 / root6, 10 + 4.0 / 3 + 8 / root6, 13 + 4 / root6, 18}, 1e-5));
}

TEST(Layers, GinAddsANodeToItsNeighbours) {
  const Gin gin(Parameters(1), {1, 1});
  set(gin.mlp.layers[0], 2, 1);
  EXPECT_TRUE(holds(gin(features(), path()), {7, 13, 11, 9}));
}

TEST(Layers, TransformerConvAddsItsSkipToTheAttention) {
  const TransformerConv conv(Parameters(1), 1, 1, 1);
  set(conv.query, 0, std::log(3) / 2);  // so node 1 weighs nodes 0 and 2 as 1 to 3
  set(conv.key, 1, 0);
  set(conv.value, 2, 0);
  set(conv.skip, 10, 0);
  EXPECT_TRUE(holds(conv(features(), path()), {14, 25, 34, 40}, 1e-5));
  EXPECT_TRUE(
      holds(conv(features(), path(), Tensor::from({std::log(3), 0, 0, 0}, {4, 1})), {14, 24, 34, 40}, 1e-5));
  EXPECT_THAT(error_of([] { TransformerConv(Parameters(1), 4, 6, 4); }),
              HasSubstr("does not split into 4 heads"));
}

// Every kind of layer, on a path and a lone node.
struct Everything {
  explicit Everything(TensorOptions options) : parameters(3, options) {}

  Tensor nodes(const DropoutMasks& drop = {}) const { return sat(embedding(ids), batch, drop); }
  Tensor loss() const {
    const Tensor x = gin(conv(nodes({0.1, 5}), batch.edges), batch.edges);
    const Tensor sequence = reshape(x + time2vec(sum(x, 1)), {2, 2, 4});
    return sum(head(lstm(sequence)) * head(lstm(sequence)));
  }

  Parameters parameters;
  Index ids{std::array{0, 1, 2, 3}, 4};
  SatGraphs batch{
      path(), {{{0, 1, 0, 1, 2, 1, 2, 3}, {0, 0, 1, 1, 1, 2, 2, 3}}, 4}, Segments(std::array{3, 1})};
  Embedding embedding{parameters / "embedding", 4, 4};
  SatLayer sat{parameters / "sat", 4, 2};
  TransformerConv conv{parameters / "conv", 4, 4, 2};
  Gin gin{parameters / "gin", {4, 3, 4}};
  Time2Vec time2vec{parameters / "time2vec", 4};
  Lstm lstm{parameters / "lstm", 4, 3};
  Linear head{parameters / "head", 3, 1};
};

TEST(Layers, SatFollowsEquations12To16) {
  const Everything model(kDouble);
  const SatLayer& sat = model.sat;
  const Tensor x = slice(model.embedding.weight, 0, 0, 3);
  const Tensor with_neighbours = Tensor::from({1, 1, 0, 1, 1, 1, 0, 1, 1}, {3, 3}, kDouble);
  const Tensor local =
      relu(sat.gnn[1].mlp(matmul(with_neighbours, relu(sat.gnn[0].mlp(matmul(with_neighbours, x))))));
  const Tensor structure = matmul(with_neighbours, local);
  const Tensor attended =
      graph_attention(sat.query(structure), sat.key(structure), sat.value(x), Segments(std::array{3}), 2);
  const Tensor mixed = sat.attention_norm(x + sat.output(attended));
  // The other graph in the batch has no say.
  EXPECT_TRUE(holds(slice(model.nodes(), 0, 0, 3),
                    sat.feed_forward_norm(mixed + sat.feed_forward(mixed)).to_vector<double>(), 1e-12));
}

TEST(Layers, GradientsMatchFiniteDifferences) {
  const Everything model(kDouble);
  const Gcn gcn(model.parameters / "gcn", 4, 2);
  EXPECT_EQ(error_of([&] {
              check_gradients([&] { return gcn(model.nodes(), path()) + model.loss(); },
                              model.parameters.list());
            }),
            "no error");
}

std::atomic<size_t> heap_allocations = 0;

TEST(Training, AWarmStepAllocatesNothing) {
  const Everything model({});
  Adam adam(model.parameters.list());
  Tape tape;
  const auto step = [&] {
    tape.backward(model.loss());
    adam.clip_gradients(1);
    adam.step();
    tape.clear();
  };
  step();
  const std::pair before{heap_allocations.load(), memory_use(Device::cpu).allocations};
  for (int i = 0; i < 3; ++i) step();
  const std::pair after{heap_allocations.load(), memory_use(Device::cpu).allocations};
  EXPECT_EQ(after, before);
}

// Takes a step with this gradient.
void step_with(Optimizer& optimizer, const Tensor& x, std::initializer_list<double> gradient) {
  Tape tape;
  tape.backward(sum(x * Tensor::from(gradient, x.shape())));
  optimizer.step();
}

TEST(Training, SgdKeepsItsMomentum) {
  const std::array x{Tensor::from({1, 2}, {2}).as_parameter()};
  Sgd sgd(x, {.learning_rate = 0.1, .momentum = 0.5});
  step_with(sgd, x[0], {2, -4});
  EXPECT_TRUE(holds(x[0], {0.8, 2.4}));
  step_with(sgd, x[0], {1, 0});  // the velocity is now 2, -2
  EXPECT_TRUE(holds(x[0], {0.6, 2.6}));
  sgd.settings.learning_rate = -1;
  EXPECT_THAT(error_of([&] { sgd.step(); }), HasSubstr("learning rate"));
}

TEST(Training, AdamCorrectsItsMoments) {
  const std::array x{Tensor::from({1, 2}, {2}).as_parameter(), Tensor::from({5}, {1}).as_parameter()};
  Adam adam(x, {.learning_rate = 0.1, .beta1 = 0.5, .beta2 = 0.75});
  step_with(adam, x[0], {2, -300});  // a first step has the learning rate's length
  EXPECT_TRUE(holds(x[0], {0.9, 2.1}));
  step_with(adam, x[0], {4, -300});  // mean 2.5 / 0.75, and square 4.75 / 0.4375
  EXPECT_TRUE(holds(x[0], {0.9 - 0.1 * 3.3333333 / 3.2950179, 2.2}));
  EXPECT_TRUE(holds(x[1], {5}));
}

TEST(Training, ClippingTakesTheNormOfAllParameters) {
  const std::array x{Tensor::zeros({1}).as_parameter(), Tensor::zeros({1}).as_parameter()};
  Sgd sgd(x, {.learning_rate = 1});
  sgd.clip_gradients(1);  // of zeros
  sgd.step();
  for (const double max_norm : {1, 10}) {
    Tape tape;
    tape.backward(3 * x[0] + 4 * x[1]);
    sgd.clip_gradients(max_norm);
    sgd.step();
  }
  EXPECT_TRUE(holds(concat(x, 0), {-0.6 - 3, -0.8 - 4}));
}

}  // namespace
}  // namespace tailgrad

// AddressSanitizer brings its own.
#ifndef __SANITIZE_ADDRESS__
void* operator new(size_t bytes) {
  ++tailgrad::heap_allocations;
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
#endif
