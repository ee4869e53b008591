#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "graph/graphs.h"
#include "tests/graph/fixtures.h"
#include "tests/graph/writers.h"

namespace tailgrad {
namespace {

// Few names and few instants, so that twins, ties and calls of no length are common.
TestTrace any_trace() {
  const int spans = *rc::gen::inRange(1, 40);
  Random random(*rc::gen::arbitrary<uint64_t>());
  const int64_t callers = 1 + random.below(spans);
  TestTrace trace;
  for (int span = 0; span < spans; ++span) {
    const int64_t start_us = random.below(4);
    trace.push_back({std::to_string(span),
                     span == 0 ? "" : std::to_string(random.below(std::min<int64_t>(span, callers))),
                     std::to_string(random.below(2)), start_us, start_us + random.below(3),
                     random.below(8) == 0});
  }
  return trace;
}

RC_GTEST_PROP(AnyCallTree, GivesADagWithOneSourceAndOneSink, ()) {
  const TestTrace trace = any_trace();
  const CallTree tree = assemble({trace}).catalog.pert_variants.at(0);
  RC_ASSERT(is_well_formed(tree, 2));
  const Graph graph = pert_graph(tree);
  RC_ASSERT(graph.nodes.size() == 4 * trace.size() - 2);
  RC_ASSERT(graph.edges.size() == 5 * trace.size() - 4);
  std::set<int32_t> tails;
  std::set<int32_t> heads;
  std::set<std::pair<int32_t, int32_t>> distinct;
  for (const Graph::Edge& edge : graph.edges) {
    RC_ASSERT(edge.from < edge.to);  // Which rules out a cycle.
    tails.insert(edge.from);
    heads.insert(edge.to);
    distinct.emplace(edge.from, edge.to);
  }
  RC_ASSERT(distinct.size() == graph.edges.size());
  RC_ASSERT(heads.size() == graph.nodes.size() - 1);
  RC_ASSERT(tails.size() == graph.nodes.size() - 1);
}

RC_GTEST_PROP(AnyCallTree, GivesTheSameGraphsWhateverTheOrderAndIdsOfItsSpans, (uint64_t seed)) {
  const TestTrace trace = any_trace();
  TestTrace other = trace;
  Random(seed).shuffle(other);
  for (TestSpan& span : other) {
    span.id += std::to_string(seed);
    if (!span.parent.empty()) span.parent += std::to_string(seed);
  }
  RC_ASSERT(assemble({trace}) == assemble({other}));
  RC_ASSERT(assemble({trace, other}).catalog.pert_variants.size() == 1U);
}

RC_GTEST_PROP(AnyCallTree, GivesTheSameGraphsWhateverEachCallersClock, (uint64_t seed)) {
  const TestTrace trace = any_trace();
  TestTrace skewed = trace;
  for (TestSpan& span : skewed) {
    const int64_t skew_us = Random(hash_text(span.parent, seed)).below(1000);
    span.start_us += skew_us;
    span.end_us += skew_us;
  }
  RC_ASSERT(assemble({trace}).catalog == assemble({skewed}).catalog);
}

RC_GTEST_PROP(AnyTwoCallTrees, ShareAVariantExactlyWhenTheirGraphsAreEqual, (uint64_t seed)) {
  const TestTrace trace = any_trace();
  TestTrace changed = trace;
  ++changed[seed % changed.size()].end_us;
  const auto named_tree = [](const TestTrace& spans) {
    const Catalog catalog = assemble({spans}).catalog;
    return std::pair(catalog.services, pert_graph(catalog.pert_variants.at(0)));
  };
  const bool shared = assemble({trace, changed}).catalog.pert_variants.size() == 1;
  RC_ASSERT(shared == (named_tree(trace) == named_tree(changed)));
}

RC_GTEST_PROP(AnyTraces, GiveTheSameGraphsAndLatenciesInEveryFormat, (uint64_t seed)) {
  std::vector<WrittenSpan> spans;
  for (int trace = 1; trace <= 2; ++trace) {
    const size_t root = spans.size();
    for (const TestSpan& span : any_trace()) {
      const int parent = span.parent.empty() ? 0 : 1 + std::stoi(span.parent);
      spans.push_back({trace, 1 + std::stoi(span.id), parent, "s" + span.service, "op", span.start_us,
                       span.end_us - span.start_us, span.detached && parent != 0,
                       parent == 0 ? "0" : spans[root + parent - 1].rpc_id + '.' + span.id});
    }
  }
  const Traces expected = traces_in(kWriters[0].write(spans));
  RC_ASSERT(expected.spans == std::ssize(spans));
  Random random(seed);
  random.shuffle(spans);
  // Files cost time, so each run tries a few of the formats.
  for (int tried = 0; tried < 3; ++tried) {
    const Writer& writer = kWriters[random.below(std::size(kWriters))];
    RC_LOG() << writer.name << '\n';
    RC_ASSERT(traces_in(writer.write(spans)) == expected);
  }
}

}  // namespace
}  // namespace tailgrad
