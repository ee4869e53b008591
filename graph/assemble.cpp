#include "graph/assemble.h"

#include <algorithm>
#include <tuple>

#include "base/threads.h"
#include "graph/variants.h"

namespace tailgrad {
namespace {

constexpr int64_t kTracesPerThread = 64;

// The tables seen as one, trace by trace.
class JoinedTables {
 public:
  explicit JoinedTables(std::span<const SpanTable> tables) {
    Numbering traces;
    std::vector<int32_t> trace_of_run;
    for (const SpanTable& table : tables) {
      for (const SpanTable::Run& run : table.runs()) {
        runs_.push_back(&run);
        trace_of_run.push_back(traces.add(span_id(run.trace_id)).number);
      }
      for (const auto& name : table.operations()) {
        if (operations.add(name.key).is_new) operation_names.push_back(&name);
      }
    }
    runs_of_trace_.fill(traces.size(), runs_.size(), [&](size_t run) { return trace_of_run[run]; });
  }

  int64_t trace_count() const { return std::ssize(runs_of_trace_.offsets) - 1; }

  // Spellings of one id differ only in leading zeros. The longest stands for all.
  const std::string& trace_id(int64_t trace) const {
    const auto length = [&](int32_t run) { return runs_[run]->trace_id.size(); };
    return runs_[std::ranges::max(runs_of_trace_[trace], {}, length)]->trace_id;
  }

  float weight(int64_t trace) const {
    double probability = 0;
    for (const int32_t run : runs_of_trace_[trace])
      probability = std::max(probability, runs_[run]->probability);
    return probability > 0 ? static_cast<float>(1 / probability) : 1;
  }

  // Returns why the trace is dropped, or null.
  const char* link(int64_t trace, SpanTree& tree) const {
    tree.clear();
    for (const int32_t run : runs_of_trace_[trace]) tree.add(runs_[run]->spans);
    return tree.link();
  }

  Numbering operations;
  std::vector<const SpanTable::OperationName*> operation_names;

 private:
  std::vector<const SpanTable::Run*> runs_;
  Buckets runs_of_trace_;
};

struct ExaminedTrace {
  int64_t trace;
  const char* drop_reason;
  int64_t start_us;
  int64_t latency_us;
  uint64_t root_operation;
  VariantFinder::Hashes hashes;
  VariantFinder::Drawn drawn;
  int64_t spans;
  std::array<int64_t, SpanTree::kRepairCount> repairs;
};

std::vector<ExaminedTrace> examine_all(const JoinedTables& tables) {
  std::vector<ExaminedTrace> examined(tables.trace_count());
  parallel_for(tables.trace_count(), kTracesPerThread, [&](int64_t begin, int64_t end) {
    SpanTree tree;
    VariantFinder finder;
    for (int64_t trace = begin; trace < end; ++trace) {
      if (const char* drop_reason = tables.link(trace, tree)) {
        examined[trace] = {.trace = trace, .drop_reason = drop_reason};
        continue;
      }
      const Span& root = tree.span(tree.top_down()[0]);
      examined[trace] = {trace,
                         nullptr,
                         root.start_us,
                         root.duration_us,
                         root.operation,
                         finder.examine(tree),
                         finder.draw_span(tree),
                         std::ssize(tree.top_down()),
                         tree.repairs()};
    }
  });
  return examined;
}

// The first trace to show a PERT variant. It may be the first of its span variant too.
struct Example {
  int64_t trace;
  int32_t new_span_variant;
};

void build_variants(const JoinedTables& tables, const std::vector<Example>& examples, Catalog& catalog) {
  parallel_for(std::ssize(examples), kTracesPerThread, [&](int64_t begin, int64_t end) {
    SpanTree tree;
    VariantFinder finder;
    for (int64_t variant = begin; variant < end; ++variant) {
      const auto [trace, new_span_variant] = examples[variant];
      tables.link(trace, tree);
      finder.examine(tree);
      catalog.pert_variants[variant] = finder.pert_variant(tree, tables.operations);
      if (new_span_variant < 0) continue;
      catalog.span_variants[new_span_variant] = finder.span_variant(tree, tables.operations);
    }
  });
}

// So far operations have the numbers that reading happened to give them.
void name_in_order_of_appearance(const JoinedTables& tables, Traces& traces) {
  Catalog& catalog = traces.catalog;
  std::vector<int32_t> final_numbers(tables.operations.size(), -1);
  Numbering services;
  const auto renumber = [&](int32_t& operation) {
    int32_t& number = final_numbers[operation];
    if (number < 0) {
      const auto& name = *tables.operation_names[operation];
      const auto service = services.add(hash_text(name.service));
      if (service.is_new) catalog.services.push_back(name.service);
      number = static_cast<int32_t>(catalog.operations.size());
      catalog.operations.push_back({service.number, name.name});
    }
    operation = number;
  };
  for (auto* variants : {&catalog.pert_variants, &catalog.span_variants}) {
    for (CallTree& tree : *variants) {
      for (Call& call : tree) renumber(call.operation);
    }
  }
  for (int32_t& api : catalog.apis) renumber(api);
  for (Request& request : traces.requests) renumber(request.drawn_operation);
}

}  // namespace

CountsByReason for_each_trace(std::span<const SpanTable> span_tables,
                              FunctionRef<void(const std::string&, const SpanTree&)> visit) {
  const JoinedTables tables(span_tables);
  CountsByReason dropped;
  SpanTree tree;
  for (int64_t trace = 0; trace < tables.trace_count(); ++trace) {
    if (const char* drop_reason = tables.link(trace, tree)) {
      ++dropped[drop_reason];
    } else {
      visit(tables.trace_id(trace), tree);
    }
  }
  return dropped;
}

Traces assemble_traces(std::span<const SpanTable> span_tables) {
  const JoinedTables tables(span_tables);
  const std::vector<ExaminedTrace> examined = examine_all(tables);

  Traces traces;
  for (const SpanTable& table : span_tables) {
    for (const auto& [reason, count] : table.repaired()) traces.repaired[reason] += count;
  }
  std::vector<std::pair<int64_t, const ExaminedTrace*>> kept;  // With its start, for the sort's cache.
  for (const ExaminedTrace& trace : examined) {
    if (trace.drop_reason != nullptr) {
      ++traces.dropped[trace.drop_reason];
      continue;
    }
    kept.emplace_back(trace.start_us, &trace);
    traces.spans += trace.spans;
    for (size_t repair = 0; repair < trace.repairs.size(); ++repair) {
      if (trace.repairs[repair] > 0) traces.repaired[SpanTree::kRepairNames[repair]] += trace.repairs[repair];
    }
  }
  std::ranges::sort(kept, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return tables.trace_id(a.second->trace) < tables.trace_id(b.second->trace);
  });

  Catalog& catalog = traces.catalog;
  Numbering apis;
  Numbering span_variants;
  Numbering pert_variants;
  std::vector<Example> examples;
  traces.requests.reserve(kept.size());
  for (const auto& [start_us, trace] : kept) {
    const auto api = apis.add(trace->root_operation);
    const auto span = span_variants.add(trace->hashes.span);
    const auto pert = pert_variants.add(trace->hashes.pert);
    if (api.is_new) catalog.apis.push_back(tables.operations.find(trace->root_operation));
    if (pert.is_new) examples.push_back({trace->trace, span.is_new ? span.number : -1});
    traces.requests.push_back({tables.trace_id(trace->trace), start_us, trace->latency_us, api.number,
                               span.number, pert.number, tables.weight(trace->trace),
                               tables.operations.find(trace->drawn.operation),
                               static_cast<float>(trace->drawn.own_us) / 1000});
  }
  catalog.span_variants.resize(span_variants.size());
  catalog.pert_variants.resize(pert_variants.size());
  build_variants(tables, examples, catalog);
  name_in_order_of_appearance(tables, traces);
  return traces;
}

}  // namespace tailgrad
