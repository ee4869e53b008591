#include "graph/assemble.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <ranges>
#include <tuple>

#include "base/threads.h"
#include "graph/fields.h"
#include "graph/variants.h"

namespace tailgrad {
namespace {

constexpr int64_t kTracesPerThread = 64;
constexpr int64_t kSlicesPerThread = 2048;

struct ExaminedTrace {
  const char* drop_reason;
  VariantFinder::Hashes hashes;
};

// Fills in all of each kept trace's request but its variants, and adds its spans to the counts in `traces`.
std::vector<ExaminedTrace> examine_all(const WholeTraces& whole, const Numbering& operations,
                                       std::span<Request> requests, Traces& traces) {
  std::vector<ExaminedTrace> examined(requests.size());
  std::mutex counting;
  parallel_for(std::ssize(requests), kTracesPerThread, [&](int64_t begin, int64_t end) {
    SpanTree tree;
    auto link = whole.link;
    VariantFinder finder;
    int64_t spans = 0;
    std::array<int64_t, SpanTree::kRepairCount> repairs{};
    for (int64_t trace = begin; trace < end; ++trace) {
      const auto [drop_reason, weight] = link(trace, tree);
      examined[trace].drop_reason = drop_reason;
      if (drop_reason != nullptr) continue;
      examined[trace].hashes = finder.examine(tree);
      const Span& root = tree.span(tree.top_down()[0]);
      const VariantFinder::Drawn drawn = finder.draw_span(tree);
      requests[trace] = {.trace_id = std::string(whole.id_of(trace)),
                         .start_us = root.start_us,
                         .latency_us = root.duration_us,
                         .api = operations.find(root.operation),
                         .weight = weight,
                         .drawn_operation = operations.find(drawn.operation),
                         .drawn_own_ms = static_cast<float>(drawn.own_us) / 1000};
      spans += std::ssize(tree.top_down());
      std::ranges::transform(repairs, tree.repairs(), repairs.begin(), std::plus());
    }
    const std::lock_guard lock(counting);
    traces.spans += spans;
    for (const auto [name, count] : std::views::zip(SpanTree::kRepairNames, repairs)) {
      if (count > 0) traces.repaired[name] += count;
    }
  });
  return examined;
}

// Deals the requests to slices of time first, so that most sorting is of a few, and on all threads.
void sort_by_start(std::vector<Request>& requests) {
  if (requests.empty()) return;
  const auto starts = requests | std::views::transform(&Request::start_us) | std::ranges::to<std::vector>();
  const auto [first_us, last_us] = std::ranges::minmax(starts);
  const int shift = std::bit_width(static_cast<uint64_t>(last_us - first_us) / requests.size());
  const int64_t slice_count = ((last_us - first_us) >> shift) + 1;
  Buckets slices;
  slices.fill(slice_count, starts.size(),
              [&](size_t at) { return static_cast<int32_t>((starts[at] - first_us) >> shift); });
  std::vector<Request> sorted;
  reserve_on_huge_pages(sorted, requests.size());
  sorted.resize(requests.size());
  parallel_for(slice_count, kSlicesPerThread, [&](int64_t begin, int64_t end) {
    for (int32_t at = slices.offsets[begin]; at < slices.offsets[end]; ++at)
      sorted[at] = std::move(requests[slices.items[at]]);
    for (int64_t slice = begin; slice < end; ++slice) {
      std::ranges::sort(sorted.begin() + slices.offsets[slice], sorted.begin() + slices.offsets[slice + 1],
                        {}, [](const Request& one) { return std::tie(one.start_us, one.trace_id); });
    }
  });
  requests = std::move(sorted);
}

// The first trace to show a PERT variant. It may be the first of its span variant too.
struct Example {
  int64_t trace;
  int32_t pert_variant;
  int32_t new_span_variant;
};

void build_variants(const WholeTraces& whole, std::span<const Example> examples, const Numbering& operations,
                    Catalog& catalog) {
  parallel_for(std::ssize(examples), kTracesPerThread, [&](int64_t begin, int64_t end) {
    SpanTree tree;
    auto link = whole.link;
    VariantFinder finder;
    for (const auto& [trace, pert_variant, new_span_variant] : examples.subspan(begin, end - begin)) {
      link(trace, tree);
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

CountsByReason for_each_trace(std::span<const SpanTable> tables,
                              FunctionRef<void(const std::string&, const SpanTree&)> visit) {
  const WholeTraces whole = whole_traces(tables);
  CountsByReason dropped;
  SpanTree tree;
  for (int64_t trace = 0; trace < whole.count; ++trace) {
    if (const char* drop_reason = whole.link(trace, tree).drop_reason) {
      ++dropped[drop_reason];
    } else {
      visit(std::string(whole.id_of(trace)), tree);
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

void Assembler::add(const WholeTraces& whole) {
  std::vector<Request>& requests = traces_.requests;
  size_t kept = requests.size();
  if (kept == 0) reserve_on_huge_pages(requests, whole.count);
  requests.resize(kept + whole.count);
  const std::span<Request> added = std::span(requests).subspan(kept);
  const std::vector<ExaminedTrace> examined = examine_all(whole, operations_, added, traces_);
  std::vector<Example> examples;
  for (int64_t trace = 0; trace < std::ssize(added); ++trace) {
    const auto& [drop_reason, hashes] = examined[trace];
    if (drop_reason != nullptr) {
      ++traces_.dropped[drop_reason];
      continue;
    }
    const auto span = span_.add(hashes.span);
    const auto pert = pert_.add(hashes.pert);
    if (pert.is_new) examples.push_back({trace, pert.number, span.is_new ? span.number : -1});
    Request& request = requests[kept++];
    if (&request != &added[trace]) request = std::move(added[trace]);
    request.span_variant = span.number;
    request.pert_variant = pert.number;
  }
  requests.resize(kept);
  traces_.catalog.span_variants.resize(span_.hashes.size());
  traces_.catalog.pert_variants.resize(pert_.hashes.size());
  build_variants(whole, examples, operations_, traces_.catalog);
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
  sort_by_start(traces_.requests);
  number_by_appearance(traces_.requests, &Request::span_variant, traces_.catalog.span_variants);
  number_by_appearance(traces_.requests, &Request::pert_variant, traces_.catalog.pert_variants);
  name_in_order_of_appearance();
  return std::move(traces_);
}

Traces assemble_traces(std::span<const SpanTable> tables) {
  Assembler assembler(tables, Ranks::alone());
  assembler.add(whole_traces(tables));
  return std::move(assembler).finish();
}

}  // namespace tailgrad
