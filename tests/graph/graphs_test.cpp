#include "graph/graphs.h"

#include "graph/structure.h"
#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// Names each node as the paper does: A2 is the second stage of span A.
struct NamedPert {
  std::vector<std::string> edges;
  std::map<std::string, std::pair<int, int>> depths;

  explicit NamedPert(const TestTrace& trace) {
    const Catalog catalog = assemble({trace}).catalog;
    const Graph graph = pert_graph(catalog.pert_variants.at(0));
    std::vector<std::string> names;
    std::map<std::string, int> stages;
    for (const Graph::Node& node : graph.nodes) {
      const std::string& service = catalog.services[catalog.operations[node.operation].service];
      names.push_back(service + std::to_string(++stages[service]));
      depths[names.back()] = {node.min_depth, node.max_depth};
    }
    const char* kinds[] = {" work ", " call ", " return ", " detached-call ", " detached-return "};
    for (const auto& [from, to, kind] : graph.edges)
      edges.push_back(names[from] + kinds[static_cast<int>(kind)] + names[to]);
  }
};

// A's sorted events are B starts, B ends, C starts, C ends, which are its stages 2 to 5.
TEST(PertGraph, SequentialCallsWorkedThroughAlgorithm1) {
  const NamedPert pert({{"a", "", "A", 0, 100}, {"b", "a", "B", 10, 40}, {"c", "a", "C", 50, 90}});
  EXPECT_THAT(pert.edges, UnorderedElementsAre("A1 work A2", "A2 work A3", "A3 work A4", "A4 work A5",
                                               "A5 work A6", "B1 work B2", "C1 work C2", "A2 call B1",
                                               "B2 return A3", "A4 call C1", "C2 return A5"));
  EXPECT_EQ(pert.depths.at("C1"), std::pair(4, 6));
  EXPECT_EQ(pert.depths.at("A6"), std::pair(5, 9));
}

// Now they are B starts, C starts, B ends, C ends, and no path passes through both calls.
TEST(PertGraph, ParallelCallsWorkedThroughAlgorithm1) {
  const NamedPert pert({{"a", "", "A", 0, 100}, {"b", "a", "B", 10, 60}, {"c", "a", "C", 20, 90}});
  EXPECT_THAT(pert.edges, UnorderedElementsAre("A1 work A2", "A2 work A3", "A3 work A4", "A4 work A5",
                                               "A5 work A6", "B1 work B2", "C1 work C2", "A2 call B1",
                                               "A3 call C1", "B2 return A4", "C2 return A5"));
  EXPECT_EQ(pert.depths.at("C1"), std::pair(3, 3));
  EXPECT_EQ(pert.depths.at("A6"), std::pair(5, 6));
}

TEST(PertGraph, AtOneInstantEndsComeFirstThenCallsOfNoLengthThenStarts) {
  const NamedPert pert(
      {{"a", "", "A", 0, 100}, {"d", "a", "D", 50, 90}, {"c", "a", "C", 50, 50}, {"b", "a", "B", 10, 50}});
  EXPECT_THAT(pert.edges,
              testing::IsSupersetOf({"B2 return A3", "A4 call C1", "C2 return A5", "A6 call D1"}));
}

TEST(PertGraph, OnlyTheReferenceMakesACallDetached) {
  const NamedPert pert({{"a", "", "A", 0, 100}, {"b", "a", "B", 10, 20, true}, {"c", "a", "C", 30, 500}});
  EXPECT_THAT(pert.edges, testing::IsSupersetOf({"A2 detached-call B1", "B2 detached-return A3", "A4 call C1",
                                                 "C2 return A5"}));
}

TEST(PertGraph, TheBenchmarksGraphsHaveOnePathThroughEveryNode) {
  Random random(1);
  const Graph graph = random_pert_graph(50, random);
  EXPECT_EQ(graph.nodes.size(), 198);
  EXPECT_EQ(graph.edges.size(), 246);
  EXPECT_EQ(graph.nodes.back().max_depth, 197);
}

TEST(SpanGraph, IgnoresTheOrderOfCalls) {
  const Traces traces = assemble(
      {{{"a", "", "A", 0, 100}, {"b", "a", "B", 10, 40}, {"c", "a", "C", 50, 90}, {"d", "c", "D", 60, 70}},
       {{"a", "", "A", 0, 100}, {"b", "a", "B", 50, 90}, {"c", "a", "C", 10, 40}, {"d", "c", "D", 20, 30}}});
  EXPECT_EQ(traces.catalog.pert_variants.size(), 2);
  ASSERT_EQ(traces.catalog.span_variants.size(), 1);
  const Graph graph = span_graph(traces.catalog.span_variants[0]);
  EXPECT_EQ(graph.edges.size(), 3);
  EXPECT_EQ(graph.nodes.at(3).max_depth, 2);
}

TEST(Structure, NeighbourhoodsReachBothWays) {
  const Buckets near = k_hop_neighbourhoods(span_graph({{}, {0, 0, 0, 1}, {0, 1, 0, 1}, {0, 2, 0, 1}}), 2);
  EXPECT_THAT(near.offsets, ElementsAre(0, 3, 7, 11, 14));
  EXPECT_THAT(near.items, ElementsAre(0, 1, 2, 0, 1, 2, 3, 0, 1, 2, 3, 1, 2, 3));
}

TEST(Structure, RandomWalksMatchPowersOfTheTransitionMatrix) {
  constexpr int kSteps = 7;
  // Overlapping calls make a cycle of seven edges, so odd steps count too.
  const Graph graph = pert_graph({{}, {0, 0, 0, 2}, {0, 0, 1, 3}, {0, 1, 0, 1}});
  const size_t size = graph.nodes.size();
  std::vector<double> degree(size);
  for (const Graph::Edge& edge : graph.edges) {
    ++degree[edge.from];
    ++degree[edge.to];
  }
  const std::vector<float> encoding = random_walk_encoding(graph, kSteps);
  for (size_t node = 0; node < size; ++node) {
    std::vector<double> now(size);
    now[node] = 1;
    for (int step = 0; step < kSteps; ++step) {
      std::vector<double> next(size);
      for (const Graph::Edge& edge : graph.edges) {
        next[edge.to] += now[edge.from] / degree[edge.from];
        next[edge.from] += now[edge.to] / degree[edge.to];
      }
      now = next;
      EXPECT_NEAR(encoding[node * kSteps + step], now[node], 1e-6);
    }
  }
  EXPECT_GT(encoding[kSteps + 6], 0);
  EXPECT_THAT(random_walk_encoding(span_graph({Call{}}), 2), ElementsAre(0, 0));
}

TEST(Catalog, SurvivesSavingAndRefusesDamage) {
  const Catalog catalog = assemble({{{"a", "", "A", 0, 9}, {"b", "a", "B\"é", 1, 2, true}}}).catalog;
  const std::string text = serialize(catalog);
  EXPECT_EQ(parse_catalog(text), catalog);
  EXPECT_THAT(error_of([&] { parse_catalog(text.substr(0, 40)); }), HasSubstr("damaged"));
  EXPECT_THAT(error_of([&] { parse_catalog(R"({"version":2})"); }), HasSubstr("version 2"));
  for (const Call& bad :
       {Call{2, 0, 0, 1}, Call{1, 1, 0, 1}, Call{1, -1, 0, 1}, Call{1, 0, 1, 0}, Call{1, 0, 0, 2}}) {
    Catalog damaged = catalog;
    damaged.pert_variants[0][1] = bad;
    EXPECT_THAT(error_of([&] { parse_catalog(serialize(damaged)); }), HasSubstr("damaged"));
  }
  EXPECT_FALSE(is_well_formed({{}, {0, 0, 0, 1}, {0, 0, 1, 2}}, 1));
}

TEST(Catalog, ApisAreMatchedByName) {
  const Catalog known = assemble({{{"a", "", "A", 0, 9}}, {{"a", "", "B", 1, 9}}}).catalog;
  const Catalog later = assemble({{{"a", "", "B", 0, 9}}, {{"a", "", "C", 1, 9}}}).catalog;
  EXPECT_THAT(match_apis(later, known), ElementsAre(1, -1));
}

}  // namespace
}  // namespace tailgrad
