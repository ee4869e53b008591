// The ops on graphs, against plain compositions that lay out every edge or pair.

#include <cmath>
#include <map>
#include <numeric>

#include "tests/autograd/op_table/cases.h"

namespace tailgrad {

namespace {

using IdList = std::vector<int32_t>;

struct TestGraph {
  std::string name;
  int32_t sources, targets;
  EdgeList edges;

  int64_t edge_count() const { return std::ssize(edges.sources); }
  Adjacency on(Device device) const { return {edges, sources, targets, device}; }
  TestGraph reversed(std::string new_name) const {
    return {std::move(new_name), targets, sources, {edges.targets, edges.sources}};
  }
};
// Cases share their graph, which may be large.
using Graph = std::shared_ptr<const TestGraph>;

Graph shared(TestGraph graph) { return std::make_shared<const TestGraph>(std::move(graph)); }

// Targets with these numbers of incoming edges, in random order. The sources take turns.
TestGraph with_degrees(std::string name, int32_t sources, const IdList& degrees) {
  TestGraph graph{std::move(name), sources, static_cast<int32_t>(degrees.size())};
  for (int32_t target = 0; target < graph.targets; ++target) {
    graph.edges.targets.insert(graph.edges.targets.end(), degrees[target], target);
  }
  for (int32_t edge = 0; edge < std::ssize(graph.edges.targets); ++edge)
    graph.edges.sources.push_back(edge % sources);
  Random random(1);
  random.shuffle(graph.edges.sources);
  random.shuffle(graph.edges.targets);
  return graph;
}

// Every node has incoming and outgoing edges, so every input reaches the result.
Graph connected() { return shared(with_degrees("connected", 9, {2, 1, 3, 1, 4, 2, 1, 5, 2})); }

Graph uneven() {
  return shared(with_degrees("degrees 0 to 300", 45, {0, 1, 33, 2, 0, 300, 32, 3, 31, 1, 8, 9, 64, 65, 0}));
}

std::vector<Graph> edge_cases(const TableSizes& sizes) {
  const TestGraph hub = with_degrees("a hub as target", sizes.hub_edges, {2, sizes.hub_edges, 0, 1});
  IdList sparse(sizes.many_rows);
  for (size_t node = 0; node < sparse.size(); ++node) sparse[node] = static_cast<int32_t>(scramble(node) % 4);
  return {shared({"no nodes", 0, 0}),
          shared({"no edges", 3, 3}),
          shared({"one node with a self-loop", 1, 1, {{0}, {0}}}),
          shared({"isolated nodes, self-loops and repeated edges",
                  6,
                  6,
                  {{1, 1, 2, 4, 1, 2, 4}, {2, 2, 2, 1, 2, 4, 4}}}),
          uneven(),
          shared(uneven()->reversed("out-degrees 0 to 300")),
          shared(with_degrees("many small degrees", sizes.many_rows, sparse)),
          shared(hub),
          shared(hub.reversed("a hub as source"))};
}

OpCase& add_on(Table& table, const Graph& graph, std::string_view op, std::string_view details, Build build) {
  OpCase& added = table.add(fmt::format("{}/{}, {}", op, graph->name, details), std::move(build));
  added.large = graph->edge_count() > 600;
  if (graph->edge_count() > 50'000) added.slack = 10;  // the hub's sums dwarf the typical value
  return added;
}

Tensor rows_at(const Tensor& x, const IdList& rows) {
  return gather(x, Index(rows, x.shape()[0], x.device()));
}

// Calls body on dense blocks [targets, degree, width] of per-edge values, one for each degree. The rows that
// it returns, one for each target or for each edge, are put back in order.
enum class RowFor : uint8_t { target, edge };
Tensor by_degree(const Tensor& values, const TestGraph& graph, RowFor row_for,
                 const std::function<Tensor(const Tensor&)>& body) {
  std::vector<IdList> incoming(graph.targets);
  for (int32_t edge = 0; edge < graph.edge_count(); ++edge)
    incoming[graph.edges.targets[edge]].push_back(edge);
  std::map<int64_t, IdList> targets_of_degree;
  for (int32_t target = 0; target < graph.targets; ++target) {
    if (!incoming[target].empty()) targets_of_degree[std::ssize(incoming[target])].push_back(target);
  }
  const int64_t width = values.shape()[1];
  std::vector<Tensor> parts{slice(values, 0, 0, 0), Tensor::zeros({1, width}, values.options())};
  IdList places(row_for == RowFor::edge ? graph.edge_count() : graph.targets, 0);
  int32_t place = 1;
  for (const auto& [degree, targets] : targets_of_degree) {
    IdList edges;
    for (const int32_t target : targets)
      edges.insert(edges.end(), incoming[target].begin(), incoming[target].end());
    const IdList& rows = row_for == RowFor::edge ? edges : targets;
    const Tensor block = reshape(rows_at(values, edges), {std::ssize(targets), degree, width});
    parts.push_back(reshape(body(block), {std::ssize(rows), width}));
    for (const int32_t row : rows) places[row] = place++;
  }
  return rows_at(concat(parts, 0), places);
}

Tensor plain_reduction(const Tensor& messages, const TestGraph& graph, Reduction reduction) {
  return by_degree(messages, graph, RowFor::target,
                   [&](const Tensor& block) { return reduce(reduction, block, 1); });
}

Tensor plain_message_passing(const Tensor& x, const TestGraph& graph, Reduction reduction,
                             const Tensor& weights) {
  const Tensor messages = rows_at(x, graph.edges.sources);
  return plain_reduction(weights.defined() ? messages * reshape(weights, {weights.size(), 1}) : messages,
                         graph, reduction);
}

Tensor plain_segment_softmax(const Tensor& logits, const TestGraph& graph) {
  return by_degree(logits, graph, RowFor::edge,
                   [](const Tensor& block) { return transpose(softmax(transpose(block))); });
}

// Distinct values, since a maximum's gradient goes to the first of equals but its reference's is shared.
Tensor draw_distinct(OpInputs& in, const Shape& shape) {
  std::vector<double> values(shape.size());
  const double step = 4 / static_cast<double>(shape.size() + 1);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(static_cast<double>(i) * step - 2.01);
  in.random.shuffle(values);
  return in.from(std::move(values), shape);
}

Build message_passing_case(const Graph& graph, int64_t width, Reduction reduction, bool weighted) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor x = draw_distinct(in, {graph->sources, width});
    const Tensor weights = weighted ? in.draw({graph->edge_count()}) : Tensor();
    return {[=, edges = graph->on(x.device())] { return message_passing(x, edges, reduction, weights); },
            [=] { return plain_message_passing(x, *graph, reduction, weights); }};
  };
}

void add_message_passing(Table& table, const std::vector<Graph>& graphs) {
  for (const Reduction reduction : kReductions) {
    for (const bool weighted : {false, true}) {
      const auto add = [&](const Graph& graph, int64_t width) {
        add_on(table, graph, fmt::format("message_passing_{}", name(reduction)),
               fmt::format("width {}{}", width, weighted ? ", weighted" : ""),
               message_passing_case(graph, width, reduction, weighted));
      };
      for (const Graph& graph : graphs) add(graph, weighted ? 3 : 4);
      for (const int64_t width : kWidths) add(weighted ? graphs[5] : graphs[4], width);
      add(connected(), 7);
      table.vary_inputs(weighted ? 2 : 1);
    }
  }
}

Build segment_softmax_case(const Graph& graph, int64_t heads, double low = -2, double high = 2) {
  return [=](OpInputs& in) -> OpProblem {
    const Tensor logits = in.draw({graph->edge_count(), heads}, low, high);
    return {[=, edges = graph->on(logits.device())] { return segment_softmax(logits, edges); },
            [=] { return plain_segment_softmax(logits, *graph); }};
  };
}

void add_segment_softmax(Table& table, const std::vector<Graph>& graphs) {
  const auto add = [&](const Graph& graph, int64_t heads) {
    add_on(table, graph, "segment_softmax", fmt::format("{} heads", heads),
           segment_softmax_case(graph, heads));
  };
  for (const Graph& graph : graphs) {
    for (const int64_t heads : {1, 4}) add(graph, heads);
  }
  for (const int64_t heads : {2, 3, 7, 8, 16, 130}) add(uneven(), heads);
  add(connected(), 2);
  table.vary_inputs(1);
  table.add("segment_softmax/logits near 1e4", segment_softmax_case(uneven(), 4, 1e4 - 4, 1e4));
  table.add("segment_softmax/logits near -1e4", segment_softmax_case(uneven(), 3, -1e4, -1e4 + 4));
  table.add("segment_softmax/logits from -1e4 to 1e4", segment_softmax_case(connected(), 4, -1e4, 1e4));
}

struct Heads {
  int count;
  int64_t width;
  int64_t total() const { return count * width; }
  std::string name() const { return fmt::format("{} heads of {}", count, width); }
};
constexpr std::array<Heads, 12> kHeads{
    {{1, 1}, {8, 1}, {8, 2}, {5, 4}, {3, 7}, {8, 8}, {4, 16}, {8, 32}, {2, 33}, {4, 64}, {1, 130}, {2, 256}}};

enum class Inputs : uint8_t { plain, biased, one_tensor, large_logits };

// For large logits, q.k is 1e4 plus a few units at one head of width 4. They are exact in float32.
std::array<Tensor, 3> draw_qkv(OpInputs& in, int64_t queries, int64_t keys, Heads heads, Inputs inputs) {
  const auto draw = [&](int64_t rows, double first_column) {
    if (inputs != Inputs::large_logits) return in.draw({rows, heads.total()});
    std::vector<double> values(rows * heads.total());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = i % heads.width == 0 ? first_column : static_cast<double>(in.random.below(17) - 8) / 4;
    }
    return in.from(std::move(values), {rows, heads.total()});
  };
  const Tensor q = draw(queries, 200);
  if (inputs == Inputs::one_tensor) return {q, q, q};
  return {q, draw(keys, 100), in.draw({keys, heads.total()})};
}

Build edge_attention_case(const Graph& graph, Heads heads, Inputs inputs) {
  return [=](OpInputs& in) -> OpProblem {
    const std::array qkv = draw_qkv(in, graph->targets, graph->sources, heads, inputs);
    const int64_t count = graph->edge_count();
    const Tensor bias = inputs == Inputs::biased ? in.draw({count, heads.count}) : Tensor();
    return {
        [=, edges = graph->on(in.options.device)] {
          return edge_attention(qkv[0], qkv[1], qkv[2], edges, heads.count, bias);
        },
        [=] {
          const auto on_edges = [&](const Tensor& x, const IdList& ends) {
            return reshape(rows_at(x, ends), {count, heads.count, heads.width});
          };
          const EdgeList& edges = graph->edges;
          const Tensor logits = sum(on_edges(qkv[0], edges.targets) * on_edges(qkv[1], edges.sources), 2) /
                                std::sqrt(heads.width);
          const Tensor shares = plain_segment_softmax(bias.defined() ? logits + bias : logits, *graph);
          const Tensor messages = reshape(shares, {count, heads.count, 1}) * on_edges(qkv[2], edges.sources);
          return plain_reduction(reshape(messages, {count, heads.total()}), *graph, Reduction::sum);
        }};
  };
}

void add_edge_attention(Table& table, const std::vector<Graph>& graphs) {
  const auto add = [&](const Graph& graph, Heads heads, Inputs inputs) {
    add_on(table, graph, "edge_attention", heads.name() + (inputs == Inputs::biased ? ", biased" : ""),
           edge_attention_case(graph, heads, inputs));
  };
  for (const Graph& graph : graphs) {
    add(graph, {1, 4}, Inputs::plain);
    add(graph, {2, 3}, Inputs::biased);
  }
  for (const Heads heads : kHeads) {
    add(graphs[4], heads, Inputs::biased);
    add(graphs[5], heads, Inputs::plain);
  }
  add(connected(), {2, 4}, Inputs::biased);
  table.vary_inputs(4);
  table.add("edge_attention/a tensor used thrice",
            edge_attention_case(connected(), {2, 4}, Inputs::one_tensor));
  table.add("edge_attention/logits near 1e4", edge_attention_case(uneven(), {2, 4}, Inputs::large_logits))
      .slack = 100;
}

Build graph_attention_case(const IdList& sizes, Heads heads, Inputs inputs = Inputs::plain) {
  return [=](OpInputs& in) -> OpProblem {
    const Segments graphs(sizes, in.options.device);
    const std::array qkv = draw_qkv(in, graphs.rows(), graphs.rows(), heads, inputs);
    return {[=] { return graph_attention(qkv[0], qkv[1], qkv[2], graphs, heads.count); },
            [=] {
              std::vector<Tensor> rows{slice(qkv[2], 0, 0, 0)};
              int64_t first = 0;
              for (const int32_t size : sizes) {
                std::vector<Tensor> columns;
                for (int head = 0; head < heads.count; ++head) {
                  const auto part = [&](int i) {
                    return slice(slice(qkv[i], 0, first, first + size), 1, head * heads.width,
                                 (head + 1) * heads.width);
                  };
                  const Tensor logits = matmul(part(0), transpose(part(1))) / std::sqrt(heads.width);
                  columns.push_back(matmul(softmax(logits), part(2)));
                }
                rows.push_back(concat(columns, 1));
                first += size;
              }
              return concat(rows, 0);
            }};
  };
}

void add_graph_attention(Table& table) {
  const auto add = [&](std::string_view name, const IdList& sizes, Heads heads) -> OpCase& {
    return table.add(fmt::format("graph_attention/{}, {}", name, heads.name()),
                     graph_attention_case(sizes, heads));
  };
  add("no graphs", {}, {2, 4});
  add("empty graphs", {0, 0}, {2, 4});
  add("one node", {1}, {2, 4});
  add("sizes at the tiles' borders", {15, 16, 17, 63, 64, 65, 2}, {2, 16}).large = true;
  add("200 nodes", {3, std::min(200, table.sizes.large_graph), 1}, {4, 16}).large = true;
  add("a large graph", {table.sizes.large_graph, 5}, {1, 7}).large = true;
  add("many small graphs", IdList(table.sizes.many_rows / 20, 3), {1, 16}).large = true;
  add("1,100 one-node graphs", IdList(1100, 1), {1, 2}).large = true;
  for (const Heads heads : kHeads)
    add("0 to 33 nodes", {0, 31, 1, 32, 0, 33, 2, 0}, heads).large = heads.total() > 256;
  add("three graphs", {3, 5, 2}, {2, 4});
  table.vary_inputs(3);
  table.add("graph_attention/a tensor used thrice",
            graph_attention_case({3, 18}, {2, 4}, Inputs::one_tensor));
  table.add("graph_attention/logits near 1e4", graph_attention_case({3, 40}, {2, 4}, Inputs::large_logits))
      .slack = 100;
}

Build pool_case(const IdList& sizes, int64_t width, Reduction reduction, bool shuffled) {
  return [=](OpInputs& in) -> OpProblem {
    TestGraph graph{"", std::reduce(sizes.begin(), sizes.end()), static_cast<int32_t>(sizes.size())};
    for (int32_t group = 0; group < graph.targets; ++group) {
      graph.edges.targets.insert(graph.edges.targets.end(), sizes[group], group);
    }
    for (int32_t row = 0; row < graph.sources; ++row) graph.edges.sources.push_back(row);
    if (shuffled) in.random.shuffle(graph.edges.targets);
    const Tensor x = draw_distinct(in, {graph.sources, width});
    const Tensor weights = shuffled ? in.draw({graph.sources}) : Tensor();
    return {[=] {
              return shuffled
                         ? pool(x, Index(graph.edges.targets, graph.targets, x.device()), reduction, weights)
                         : pool(x, Segments(sizes, x.device()), reduction);
            },
            [=] { return plain_message_passing(x, graph, reduction, weights); }};
  };
}

void add_pooling(Table& table) {
  for (const Reduction reduction : kReductions) {
    const auto named = [&](std::string_view details) {
      return fmt::format("pool/{} of {}", name(reduction), details);
    };
    table.add(named("no segments"), pool_case({}, 7, reduction, false));
    table.add(named("a long segment"), pool_case({2, table.sizes.many_rows}, 7, reduction, false)).large =
        true;
    table.add(named("segments"), pool_case({0, 1, 33, 0, 300, 2, 0}, 64, reduction, false));
    table.add(named("weighted groups"), pool_case({0, 1, 33, 0, 70, 2, 0}, 7, reduction, true));
    table.vary_inputs(2);
  }
}

// Uses all that a GraphBatch gives; the reference numbers the same things on the host.
Build batch_case(const IdList& chosen) {
  return [=](OpInputs& in) -> OpProblem {
    const IdList sizes{3, 0, 1, 300, 33, 2};
    std::vector<EdgeList> edges;
    IdList edge_counts;
    for (const int32_t size : sizes) {
      edges.push_back(size > 1 ? with_degrees("", size, IdList(size, size % 4 + 1)).edges : EdgeList{});
      edge_counts.push_back(static_cast<int32_t>(edges.back().sources.size()));
    }
    const IdList first_nodes = offsets_of(sizes, "nodes");
    const IdList first_edges = offsets_of(edge_counts, "edges");
    const Tensor x = in.draw({first_nodes.back(), 5});
    const Tensor weights = in.draw({first_edges.back()});
    std::vector<uint64_t> keys(chosen.size());
    for (uint64_t& key : keys) key = in.random.bits();
    return {[=] {
              const GraphSet set(sizes, edges, x.device());
              const GraphBatch batch(set, chosen);
              const Tensor nodes = dropout(gather(x, batch.stored_nodes()), 0.25, 1, batch.node_keys(keys));
              const Tensor sums = message_passing(nodes, batch.edges(set), Reduction::sum,
                                                  gather(weights, batch.stored_edges(set)));
              return concat({sums, pool(nodes, batch.graphs(), Reduction::mean)}, 0);
            },
            [=] {
              TestGraph joined{};
              TestGraph pooling{"", 0, static_cast<int32_t>(chosen.size())};
              IdList stored_nodes;
              IdList stored_edges;
              std::vector<uint32_t> node_keys;
              for (int32_t place = 0; place < pooling.targets; ++place) {
                const int32_t graph = chosen[place];
                for (int32_t edge = 0; edge < edge_counts[graph]; ++edge) {
                  stored_edges.push_back(first_edges[graph] + edge);
                  joined.edges.sources.push_back(joined.targets + edges[graph].sources[edge]);
                  joined.edges.targets.push_back(joined.targets + edges[graph].targets[edge]);
                }
                for (int32_t node = 0; node < sizes[graph]; ++node) {
                  stored_nodes.push_back(first_nodes[graph] + node);
                  node_keys.push_back(static_cast<uint32_t>(mix_keys(keys[place], node)));
                  pooling.edges.sources.push_back(joined.targets++);
                  pooling.edges.targets.push_back(place);
                }
              }
              const Tensor nodes = dropout(rows_at(x, stored_nodes), 0.25, 1, RowKeys(node_keys, x.device()));
              return concat(
                  {plain_message_passing(nodes, joined, Reduction::sum, rows_at(weights, stored_edges)),
                   plain_message_passing(nodes, pooling, Reduction::mean, {})},
                  0);
            }};
  };
}

OpProblem index_problem(OpInputs& in) {
  const Tensor x = in.draw({12, 7});
  return {[=] {
            const Index outer(IdList{2, 0, 1, 2}, 3, x.device());
            const Index at(IdList{3, 3, 1, 0, 2}, 4, x.device());
            return gather(x, outer[at].paired_with(Index(IdList{0, 3, 1, 0, 2}, 4, x.device())));
          },
          [=] { return rows_at(x, {8, 11, 1, 8, 6}); }};
}

}  // namespace

void add_graph_cases(Table& table) {
  const std::vector<Graph> graphs = edge_cases(table.sizes);
  add_message_passing(table, graphs);
  add_segment_softmax(table, graphs);
  add_edge_attention(table, graphs);
  add_graph_attention(table);
  add_pooling(table);
  table.add("batch/repeated and empty graphs", batch_case({4, 1, 0, 3, 2, 4, 5, 1}));
  table.add("batch/one graph without edges", batch_case({2}));
  table.add("batch/only an empty graph", batch_case({1}));
  table.add("batch/many graphs", batch_case(IdList(300, 0)));
  table.add("batch/picked and paired ids", index_problem);
}

}  // namespace tailgrad
