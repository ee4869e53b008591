#include "kernels/attention.h"

#include <numeric>

#include "kernels/index.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace tailgrad {
namespace {

constexpr float kScale = 0.3F;

// Random operands, and the result and gradients by the definition.
class Case {
 public:
  Case(const EdgeList& edges, int32_t nodes, int32_t heads, int32_t head_width)
      : adjacency(edges, nodes),
        heads_(heads),
        head_width_(head_width),
        statistics_(int64_t{2} * nodes * heads) {
    Random random(mix_keys(nodes, heads, head_width));
    for (auto* operand : {&q_, &k_, &v_, &dy_})
      *operand = normals(random, int64_t{nodes} * heads * head_width);
    for (auto* result : {&out_, &dq_, &dk_, &dv_}) result->expected.resize(q_.size());
    for (int32_t node = 0; node < nodes; ++node) {
      for (int32_t head = 0; head < heads; ++head) add_query(node, head);
    }
  }

  // dk starts at 0 and is added to. The others are overwritten.
  void check(FunctionRef<void(const Attention<float>&, const AttentionGradients<float>&)> both_passes) {
    on_each_target([&] {
      for (auto* result : {&out_, &dq_, &dk_, &dv_})
        result->actual.assign(q_.size(), result == &dk_ ? 0 : NAN);
      both_passes({heads_, head_width_, kScale, q_.data(), k_.data(), v_.data(), out_.actual.data(),
                   statistics_.data()},
                  {dy_.data(), {dq_.actual.data()}, {dk_.actual.data(), true}, {dv_.actual.data()}});
      for (auto* result : {&out_, &dq_, &dk_, &dv_}) {
        EXPECT_TRUE(is_close(result->actual, result->expected)) << heads_ << " heads of " << head_width_;
      }
    });
  }

  Adjacency adjacency;

 private:
  struct Result {
    std::vector<double> expected;
    std::vector<float> actual;
  };

  void add_query(int32_t node, int32_t head) {
    const Csr csr = adjacency.incoming();
    const auto start_of = [&](int64_t row) { return (row * heads_ + head) * head_width_; };
    const auto dot = [&](const float* a, const float* b) {
      return std::inner_product(a, a + head_width_, b, 0.0);
    };
    const std::span keys(csr.columns + csr.offsets[node], csr.columns + csr.offsets[node + 1]);
    const int64_t query = start_of(node);
    const auto power = [&](int64_t key) { return std::exp(kScale * dot(&q_[query], &k_[key])); };
    double sum = 0;
    double slope_sum = 0;
    for (const int32_t column : keys) {
      sum += power(start_of(column));
      slope_sum += power(start_of(column)) * dot(&dy_[query], &v_[start_of(column)]);
    }
    for (const int32_t column : keys) {
      const int64_t key = start_of(column);
      const double weight = power(key) / sum;
      const double ddot = kScale * weight * (dot(&dy_[query], &v_[key]) - slope_sum / sum);
      for (int32_t i = 0; i < head_width_; ++i) {
        out_.expected[query + i] += weight * v_[key + i];
        dv_.expected[key + i] += weight * dy_[query + i];
        dq_.expected[query + i] += ddot * k_[key + i];
        dk_.expected[key + i] += ddot * q_[query + i];
      }
    }
  }

  int32_t heads_, head_width_;
  std::vector<float> q_, k_, v_, dy_, statistics_;
  Result out_, dq_, dk_, dv_;
};

void check_graphs(const std::vector<int32_t>& sizes, int32_t heads, int32_t head_width) {
  const std::vector<int32_t> offsets = offsets_of(sizes, "nodes");
  EdgeList pairs;
  for (size_t graph = 0; graph < sizes.size(); ++graph) {
    for (int32_t pair = 0; pair < sizes[graph] * sizes[graph]; ++pair) {
      pairs.sources.push_back(offsets[graph] + pair % sizes[graph]);
      pairs.targets.push_back(offsets[graph] + pair / sizes[graph]);
    }
  }
  Case(pairs, offsets.back(), heads, head_width).check([&](const auto& attention, const auto& gradients) {
    const GraphAttention<float> forward{attention, static_cast<int32_t>(sizes.size()), offsets.back(),
                                        std::ranges::max(sizes), offsets.data()};
    forward.cpu();
    GraphAttentionBackward<float>{forward, gradients}.cpu();
  });
}

TEST(GraphAttention, ThreadsMayDivideOneHead) { check_graphs({301}, 1, 5); }

TEST(GraphAttention, AWideHeadOutgrowsTheCache) { check_graphs({150, 20}, 1, 256); }

TEST(GraphAttention, GraphsOfAllSizesMix) {
  check_graphs({0, 1, 2, 17, 0, 65, 97, 5, 48, 0}, 2, 16);
  check_graphs({3, 33, 9, 70}, 1, 70);
  check_graphs({3, 33, 9, 70, 4, 4}, 8, 2);
  check_graphs(std::vector<int32_t>(101, 7), 2, 16);
}

TEST(EdgeAttention, WindowsMixShortRowsAndHubs) {
  constexpr int32_t kNodes = 900;
  Random random(1);
  EdgeList edges;
  for (int edge = 0; edge < 2500; ++edge) {
    const auto any_node = [&] { return static_cast<int32_t>(random.below(kNodes)); };
    edges.sources.push_back(edge % 5 == 1 ? 3 : any_node());
    edges.targets.push_back(edge % 5 == 0 ? 500 : edge % 5 == 2 ? any_node() % 8 : any_node());
  }
  for (const auto& [heads, head_width] : {std::pair{4, 16}, {8, 2}, {5, 7}, {1, 96}, {3, 4}}) {
    Case example(edges, kNodes, heads, head_width);
    example.check([&](const auto& attention, const auto& gradients) {
      const EdgeAttention<float> forward{attention, example.adjacency.incoming()};
      forward.cpu();
      EdgeAttentionBackward<float>{forward, example.adjacency.outgoing(), gradients}.cpu();
    });
  }
}

}  // namespace
}  // namespace tailgrad
