#include "graph/whole_traces.h"

namespace tailgrad {

WholeTraces whole_traces(std::span<const SpanTable> tables) {
  const auto runs = std::make_shared<const RunsByTrace<Span>>(tables, std::identity());
  const auto link = [runs](int64_t trace, SpanTree& tree) -> WholeTraces::Linked {
    tree.clear();
    double probability = 0;
    runs->for_each_run(trace, [&](const TraceRun<Span>& run) {
      tree.add(run.items);
      probability = std::max(probability, run.probability);
    });
    return {tree.link(), probability > 0 ? static_cast<float>(1 / probability) : 1};
  };
  return {runs->trace_count(), [runs](int64_t trace) { return runs->trace_id(trace); }, link};
}

}  // namespace tailgrad
