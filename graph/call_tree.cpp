#include "graph/call_tree.h"

#include "base/error.h"

namespace tailgrad {

Buckets children_of(const CallTree& tree) {
  Buckets children;
  children.fill(tree.size(), tree.size(), [&](size_t call) { return tree[call].parent; });
  return children;
}

bool is_well_formed(const CallTree& tree, int32_t operation_count) {
  if (tree.empty() || tree[0].parent != -1) return false;
  for (int32_t call = 0; call < std::ssize(tree); ++call) {
    if (tree[call].operation < 0 || tree[call].operation >= operation_count) return false;
    if (call > 0 && (tree[call].parent < 0 || tree[call].parent >= call)) return false;
  }
  const Buckets children = children_of(tree);
  std::vector<bool> taken;
  for (size_t parent = 0; parent < tree.size(); ++parent) {
    taken.assign(2 * children[parent].size(), false);
    for (const int32_t child : children[parent]) {
      const Call& call = tree[child];
      if (call.sent < 0 || call.sent >= call.returned || call.returned >= std::ssize(taken)) return false;
      if (taken[call.sent] || taken[call.returned]) return false;
      taken[call.sent] = taken[call.returned] = true;
    }
  }
  return true;
}

CallTree random_call_tree(int32_t spans, Random& random) {
  require(spans > 0, "a call tree needs at least one span, not {}", spans);
  CallTree tree(spans);
  std::vector<int32_t> events(spans);
  for (int32_t call = 1; call < spans; ++call) {
    const auto parent = static_cast<int32_t>(random.below(call));
    tree[call] = {
        .operation = call, .parent = parent, .sent = events[parent], .returned = events[parent] + 1};
    events[parent] += 2;
  }
  return tree;
}

}  // namespace tailgrad
