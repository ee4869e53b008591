// Finds the communities of a generated graph with a two-layer GCN, from the labels of a tenth of its nodes.

#include <algorithm>

#include <tailgrad/autograd/choose_device.h>
#include <tailgrad/nn/graph_layers.h>
#include <tailgrad/nn/optimizers.h>

using namespace tailgrad;

constexpr int kNodes = 2000;
constexpr int kLabelled = 200;
constexpr int kClasses = 4;
constexpr int kFeatures = 16;

int class_of(int node) { return node % kClasses; }

// Four in five edges are drawn within a community.
EdgeList draw_edges(Random& random) {
  EdgeList edges;
  for (int edge = 0; edge < 5 * kNodes; ++edge) {
    const int from = static_cast<int>(random.below(kNodes));
    int to = static_cast<int>(random.below(kNodes));
    if (random.uniform() < 0.8) to += class_of(from) - class_of(to);
    edges.sources.insert(edges.sources.end(), {from, to});
    edges.targets.insert(edges.targets.end(), {to, from});
  }
  return edges;
}

// A faint hint of the class, in noise.
std::vector<double> draw_features(Random& random) {
  std::vector<double> features;
  for (int node = 0; node < kNodes; ++node) {
    for (int i = 0; i < kFeatures; ++i) features.push_back(random.normal() + (i == class_of(node) ? 1 : 0));
  }
  return features;
}

double accuracy_on_the_unlabelled(const Tensor& logits) {
  const std::vector<float> values = logits.to_vector();
  int right = 0;
  for (int node = kLabelled; node < kNodes; ++node) {
    const auto row = std::span(values).subspan(size_t{kClasses} * node, kClasses);
    right += std::ranges::max_element(row) - row.begin() == class_of(node) ? 1 : 0;
  }
  return 100.0 * right / (kNodes - kLabelled);
}

int main() {
  const TensorOptions options{.device = choose_device("auto").device};
  Random random(1);
  const Adjacency graph(draw_edges(random), kNodes, options.device);
  const Tensor features = Tensor::from(draw_features(random), {kNodes, kFeatures}, options);
  std::vector<int32_t> classes(kLabelled);
  for (int node = 0; node < kLabelled; ++node) classes[node] = class_of(node);
  const Index labels(classes, kClasses, options.device);

  const Parameters parameters(1, options);
  const Gcn first(parameters / "first", kFeatures, 32);
  const Gcn second(parameters / "second", 32, kClasses);
  Adam adam(parameters.list(), {.learning_rate = 0.01});

  Tape tape;
  for (int step = 0; step <= 60; ++step) {
    const Tensor logits = second(relu(first(features, graph)), graph);
    const Tensor loss = cross_entropy(slice(logits, 0, 0, kLabelled), labels);
    if (step % 10 == 0) {
      fmt::print("step {:2}: loss {:.3f}, accuracy {:.1f}%\n", step, loss.item(),
                 accuracy_on_the_unlabelled(logits));
    }
    tape.backward(loss);
    adam.step();
    tape.clear();
  }
}
