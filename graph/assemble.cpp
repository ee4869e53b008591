#include "graph/assemble.h"

#include <algorithm>
#include <tuple>

#include "base/threads.h"
#include "graph/fields.h"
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
  int32_t pert_variant;
  int32_t new_span_variant;
};

void build_variants(const JoinedTables& tables, std::span<const Example> examples,
                    const Numbering& operations, Catalog& catalog) {
  parallel_for(std::ssize(examples), kTracesPerThread, [&](int64_t begin, int64_t end) {
    SpanTree tree;
    VariantFinder finder;
    for (const auto& [trace, pert_variant, new_span_variant] : examples.subspan(begin, end - begin)) {
      tables.link(trace, tree);
      finder.examine(tree);
      catalog.pert_variants[pert_variant] = finder.pert_variant(tree, operations);
      if (new_span_variant >= 0)
        catalog.span_variants[new_span_variant] = finder.span_variant(tree, operations);
    }
  });
}

// Gives each request's variant the number of its first appearance.
void number_by_appearance(std::vector<Request>& requests, int32_t Request::* variant,
                          std::vector<CallTree>& trees) {
  std::vector<int32_t> numbers(trees.size(), -1);
  std::vector<CallTree> ordered;
  for (Request& request : requests) {
    int32_t& number = numbers[request.*variant];
    if (number < 0) {
      number = static_cast<int32_t>(ordered.size());
      ordered.push_back(std::move(trees[request.*variant]));
    }
    request.*variant = number;
  }
  trees = std::move(ordered);
}

void add_counts(CountsByReason& total, const CountsByReason& more) {
  for (const auto& [reason, count] : more) total[reason] += count;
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

Numbering::Entry Assembler::Variants::add(uint64_t hash) {
  const Numbering::Entry entry = numbers.add(hash);
  if (entry.is_new) hashes.push_back(hash);
  return entry;
}

Assembler::Assembler(std::span<const SpanTable> tables, const Ranks& ranks) : ranks_(ranks) {
  ByteWriter writer;
  for (const SpanTable& table : tables) {
    for (const auto& name : table.operations()) writer.put(name.key, name.service, name.name);
  }
  for (const std::string& message : ranks.gather(std::move(writer.bytes))) {
    for (ByteReader reader(message); !reader.done();) {
      uint64_t key = 0;
      Name name;
      reader.get(key, name.service, name.operation);
      if (operations_.add(key).is_new) names_.push_back(std::move(name));
    }
  }
}

void Assembler::add(std::span<const SpanTable> span_tables) {
  for (const SpanTable& table : span_tables) add_counts(traces_.repaired, table.repaired());
  const JoinedTables tables(span_tables);
  std::vector<Example> examples;
  for (const ExaminedTrace& trace : examine_all(tables)) {
    if (trace.drop_reason != nullptr) {
      ++traces_.dropped[trace.drop_reason];
      continue;
    }
    traces_.spans += trace.spans;
    for (size_t repair = 0; repair < trace.repairs.size(); ++repair) {
      if (trace.repairs[repair] > 0)
        traces_.repaired[SpanTree::kRepairNames[repair]] += trace.repairs[repair];
    }
    const auto span = span_.add(trace.hashes.span);
    const auto pert = pert_.add(trace.hashes.pert);
    if (pert.is_new) examples.push_back({trace.trace, pert.number, span.is_new ? span.number : -1});
    traces_.requests.push_back({tables.trace_id(trace.trace), trace.start_us, trace.latency_us,
                                operations_.find(trace.root_operation), span.number, pert.number,
                                tables.weight(trace.trace), operations_.find(trace.drawn.operation),
                                static_cast<float>(trace.drawn.own_us) / 1000});
  }
  traces_.catalog.span_variants.resize(span_.hashes.size());
  traces_.catalog.pert_variants.resize(pert_.hashes.size());
  build_variants(tables, examples, operations_, traces_.catalog);
}

void Assembler::merge(std::string_view message) {
  ByteReader reader(message);
  auto theirs = reader.next<Traces>();
  const auto adopt = [&](Variants& known, std::vector<CallTree> Catalog::* trees,
                         int32_t Request::* variant) {
    std::vector<int32_t> numbers;
    for (const uint64_t hash : reader.next<std::vector<uint64_t>>()) {
      const auto [number, is_new] = known.add(hash);
      if (is_new) (traces_.catalog.*trees).push_back(std::move((theirs.catalog.*trees)[numbers.size()]));
      numbers.push_back(number);
    }
    for (Request& request : theirs.requests) request.*variant = numbers[request.*variant];
  };
  adopt(span_, &Catalog::span_variants, &Request::span_variant);
  adopt(pert_, &Catalog::pert_variants, &Request::pert_variant);
  traces_.requests.append_range(theirs.requests | std::views::as_rvalue);
  traces_.spans += theirs.spans;
  add_counts(traces_.dropped, theirs.dropped);
  add_counts(traces_.repaired, theirs.repaired);
}

void Assembler::name_in_order_of_appearance() {
  Catalog& catalog = traces_.catalog;
  std::vector<int32_t> final_numbers(names_.size(), -1);
  Numbering services;
  const auto renumber = [&](int32_t& operation) {
    int32_t& number = final_numbers[operation];
    if (number < 0) {
      const Name& name = names_[operation];
      const auto service = services.add(hash_text(name.service));
      if (service.is_new) catalog.services.push_back(name.service);
      number = static_cast<int32_t>(catalog.operations.size());
      catalog.operations.push_back({service.number, name.operation});
    }
    operation = number;
  };
  for (auto* variants : {&catalog.pert_variants, &catalog.span_variants}) {
    for (CallTree& tree : *variants) {
      for (Call& call : tree) renumber(call.operation);
    }
  }
  Numbering apis;
  for (Request& request : traces_.requests) {
    renumber(request.drawn_operation);
    renumber(request.api);
    const auto [number, is_new] = apis.add(scramble(request.api));
    if (is_new) catalog.apis.push_back(request.api);
    request.api = number;
  }
}

Traces Assembler::finish() && {
  if (ranks_.count() > 1) {
    const std::vector<std::string> messages = ranks_.gather(as_bytes(traces_, span_.hashes, pert_.hashes));
    for (int rank = 0; rank < ranks_.count(); ++rank) {
      if (rank != ranks_.own()) merge(messages[rank]);
    }
  }
  std::ranges::sort(traces_.requests, {},
                    [](const Request& one) { return std::tie(one.start_us, one.trace_id); });
  number_by_appearance(traces_.requests, &Request::span_variant, traces_.catalog.span_variants);
  number_by_appearance(traces_.requests, &Request::pert_variant, traces_.catalog.pert_variants);
  name_in_order_of_appearance();
  return std::move(traces_);
}

Traces assemble_traces(std::span<const SpanTable> tables) {
  Assembler assembler(tables, Ranks::alone());
  assembler.add(tables);
  return std::move(assembler).finish();
}

}  // namespace tailgrad
