#include "graph/critical_path.h"

#include "tests/graph/fixtures.h"

namespace tailgrad {
namespace {

// a and b overlap, c follows them, and nobody waits for d.
Traces forked_traces() {
  std::vector<TestTrace> traces;
  for (int64_t at = 0; at < 200 * kSecond; at += kSecond) {
    traces.push_back({{"1", "", "root", at, at + 20'000},
                      {"2", "1", "a", at + 1000, at + 5000},
                      {"3", "1", "b", at + 2000, at + 9000},
                      {"4", "1", "c", at + 10'000, at + 12'000},
                      {"5", "1", "d", at + 13'000, at + 90'000, true}});
  }
  return assemble(traces);
}

TEST(OwnTimes, LeaveOutOverlappingCallsOnceAndDetachedOnesNotAtAll) {
  const Traces traces = forked_traces();
  const OwnTimes own = own_times_of(traces.requests, traces.catalog.operations.size());
  std::map<std::string, double> by_service;
  for (size_t place = 0; place < own.means_ms.size(); ++place) {
    by_service[traces.catalog.services[traces.catalog.operations[place].service]] = own.means_ms[place];
    EXPECT_LT(own.deviations_ms[place], 0.25 * own.means_ms[place]);
  }
  EXPECT_EQ(by_service,
            (std::map<std::string, double>{{"root", 10}, {"a", 4}, {"b", 7}, {"c", 2}, {"d", 77}}));
}

TEST(CriticalPath, TakesTheSlowerBranchAndNoDetachedCall) {
  const Traces traces = forked_traces();
  const Catalog& catalog = traces.catalog;
  const Graph graph = pert_graph(catalog.pert_variants[0]);
  std::string visited;
  for (const int32_t place :
       critical_path(graph, own_times_of(traces.requests, catalog.operations.size()).means_ms)) {
    const Graph::Node& node = graph.nodes[place];
    if (node.stage == Stage::kStart)
      visited += catalog.services[catalog.operations[node.operation].service] + ' ';
  }
  EXPECT_EQ(visited, "root b c ");
}

}  // namespace
}  // namespace tailgrad
