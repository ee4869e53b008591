#include "graph/variants.h"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace tailgrad {
namespace {

// Lists a tree breadth first with siblings sorted by `key_of`. `place` sets a call's events.
template <class KeyOf, class Place>
CallTree list_calls(const SpanTree& tree, const Numbering& operations, const KeyOf& key_of,
                    const Place& place) {
  std::vector<int32_t> order = {tree.top_down()[0]};
  CallTree calls = {{.operation = operations.find(tree.span(order[0]).operation)}};
  calls.reserve(tree.top_down().size());
  for (int32_t parent = 0; parent < std::ssize(order); ++parent) {
    const auto children = tree.children(order[parent]);
    const auto first = order.insert(order.end(), children.begin(), children.end());
    std::ranges::sort(first, order.end(), {}, key_of);
    for (int32_t sibling = 0; sibling < std::ssize(children); ++sibling) {
      const Span& span = tree.span(first[sibling]);
      const auto [sent, returned] = place(first[sibling], sibling);
      calls.push_back({operations.find(span.operation), parent, sent, returned, span.detached});
    }
  }
  return calls;
}

}  // namespace

// Lines 10-14 of Algorithm 1. Clocks disagree, so only siblings' times are compared.
void VariantFinder::order_events(const SpanTree& tree, int32_t parent) {
  events_.clear();
  for (const int32_t child : tree.children(parent)) {
    const Span& span = tree.span(child);
    if (span.duration_us == 0) {
      events_.push_back({span.start_us, Rank::kInstant, child});
    } else {
      events_.push_back({span.start_us, Rank::kStart, child});
      events_.push_back({span.end_us(), Rank::kEnd, child});
    }
  }
  // The last resort keeps twins that start or end together first in, first out.
  const auto tie_break = [&](const Event& event) {
    const Span& span = tree.span(event.call);
    return std::tuple(event.rank, subtrees_[event.call].hashes.pert, span.start_us, span.end_us(),
                      event.call);
  };
  const auto earlier = [&](const Event& a, const Event& b) {
    return a.time_us != b.time_us ? a.time_us < b.time_us : tie_break(a) < tie_break(b);
  };
  if (!std::ranges::is_sorted(events_, earlier)) std::ranges::sort(events_, earlier);

  int32_t place = 0;
  int32_t awaited = 0;
  int64_t last_us = 0;
  for (const Event& event : events_) {
    if (awaited > 0) subtrees_[parent].waited_us += event.time_us - last_us;
    last_us = event.time_us;
    if (!tree.span(event.call).detached)
      awaited += int{event.rank == Rank::kStart} - int{event.rank == Rank::kEnd};
    if (event.rank != Rank::kEnd) subtrees_[event.call].sent = place++;
    if (event.rank != Rank::kStart) subtrees_[event.call].returned = place++;
  }
}

VariantFinder::Hashes VariantFinder::examine(const SpanTree& tree) {
  subtrees_.resize(tree.index_count());
  const int32_t root = tree.top_down()[0];
  for (const int32_t index : std::views::reverse(tree.top_down())) {
    const Span& span = tree.span(index);
    const uint64_t own = span.operation + (span.detached && index != root ? 1 : 0);
    // Sums ignore the order of the children. For the PERT graph each term carries its call's places.
    Hashes sums = {own, own};
    subtrees_[index].waited_us = 0;
    if (!tree.children(index).empty()) order_events(tree, index);
    for (const int32_t child : tree.children(index)) {
      const Subtree& call = subtrees_[child];
      const uint64_t places = static_cast<uint64_t>(call.sent) << 32 | static_cast<uint32_t>(call.returned);
      sums.span += call.hashes.span;
      sums.pert += scramble(call.hashes.pert ^ places);
    }
    subtrees_[index].hashes = {scramble(sums.span), scramble(sums.pert)};
  }
  return subtrees_[root].hashes;
}

VariantFinder::Drawn VariantFinder::draw_span(const SpanTree& tree) const {
  const uint64_t salt = scramble(tree.span(tree.top_down()[0]).start_us);
  const auto own_us = [&](int32_t index) {
    return std::max<int64_t>(tree.span(index).duration_us - subtrees_[index].waited_us, 0);
  };
  const int32_t drawn = std::ranges::min(tree.top_down(), {}, [&](int32_t index) {
    return scramble(salt + subtrees_[index].hashes.pert + own_us(index));
  });
  return {tree.span(drawn).operation, own_us(drawn)};
}

CallTree VariantFinder::span_variant(const SpanTree& tree, const Numbering& operations) const {
  return list_calls(
      tree, operations, [&](int32_t index) { return subtrees_[index].hashes.span; },
      [](int32_t, int32_t sibling) { return std::pair(2 * sibling, 2 * sibling + 1); });
}

CallTree VariantFinder::pert_variant(const SpanTree& tree, const Numbering& operations) const {
  return list_calls(
      tree, operations, [&](int32_t index) { return subtrees_[index].sent; },
      [&](int32_t index, int32_t) { return std::pair(subtrees_[index].sent, subtrees_[index].returned); });
}

}  // namespace tailgrad
