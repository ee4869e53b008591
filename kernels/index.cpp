#include "kernels/index.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"

namespace tailgrad {
namespace {

Ids counting(int32_t size, Device device) {
  Ids ids(size, device);
  run(device, Reindex{.size = size, .out = ids.data()});
  return ids;
}

void check_same_device(const Index& a, const Index& b) {
  require(a.device() == b.device(), "one index is on {} and the other on {}", name(a.device()),
          name(b.device()));
}

}  // namespace

struct Index::State {
  Ids ids;
  int32_t range = 0;
  int32_t most_repeats = 0;  // an upper bound
  Ids offsets;               // only for rising ids
  std::mutex building;
  bool built = false;
  Adjacency adjacency;
};

Index::Index(std::span<const int32_t> ids, int64_t range, Device device) {
  checked_count(std::ssize(ids), "ids");
  check_ids(ids, range, "the id");
  *this = Index(Ids(ids, device), checked_count(range, "rows"));
}

Index::Index(Ids ids, int32_t range) : state_(std::make_shared<State>()) {
  state_->most_repeats = static_cast<int32_t>(ids.size());
  state_->ids = std::move(ids);
  state_->range = range;
}

Index::Index(Ids ids, Ids offsets, int32_t longest)
    : Index(std::move(ids), static_cast<int32_t>(offsets.size()) - 1) {
  state_->most_repeats = longest;
  state_->offsets = std::move(offsets);
}

Index::State& Index::state() const {
  require(state_ != nullptr, "an Index or Segments was used before it was given values");
  return *state_;
}

int32_t Index::range() const { return state().range; }
const Ids& Index::ids() const { return state().ids; }

Index Index::operator[](const Index& at) const {
  check_same_device(*this, at);
  require(at.range() == size(), "an index into {} places cannot pick from {} ids", at.range(), size());
  Ids picked(at.size(), device());
  run(device(),
      Reindex{.size = at.size(), .table = ids().data(), .at = at.ids().data(), .out = picked.data()});
  return {std::move(picked), range()};
}

Index Index::paired_with(const Index& inner) const {
  check_same_device(*this, inner);
  require(inner.size() == size(), "{} ids cannot be paired with {}", size(), inner.size());
  const int32_t pairs = checked_count(int64_t{range()} * inner.range(), "pairs of ids");
  Ids paired(size(), device());
  run(device(), Reindex{.size = size(),
                        .table = ids().data(),
                        .scale = inner.range(),
                        .plus = inner.ids().data(),
                        .out = paired.data()});
  return {std::move(paired), pairs};
}

const Adjacency& Index::adjacency() const {
  State& index = state();
  const std::lock_guard lock(index.building);
  if (!index.built) {
    const Ids places = counting(size(), device());
    index.adjacency = Adjacency(index.offsets.size() > 0
                                    ? CsrArrays{index.offsets, places, places, index.most_repeats}
                                    : CsrArrays::build(index.ids, places, index.range, index.most_repeats),
                                CsrArrays{counting(size() + 1, device()), index.ids, places, 1});
    index.built = true;
  }
  return index.adjacency;
}

std::vector<int32_t> offsets_of(std::span<const int32_t> sizes, std::string_view what) {
  std::vector<int32_t> offsets(sizes.size() + 1);
  for (size_t i = 0; i < sizes.size(); ++i) {
    offsets[i + 1] = checked_count(int64_t{offsets[i]} + checked_count(sizes[i], what), what);
  }
  return offsets;
}

Segments::Segments(std::span<const int32_t> sizes, Device device) {
  const std::vector<int32_t> starts = offsets_of(sizes, "rows");
  const int32_t longest = sizes.empty() ? 0 : std::ranges::max(sizes);
  Ids offsets(starts, device);
  Ids ids(starts.back(), device);
  run(device,
      ExpandRuns{.runs = {checked_count(std::ssize(sizes), "segments"), longest, nullptr, offsets.data()},
                 .run_of_item = ids.data()});
  index_ = Index(std::move(ids), std::move(offsets), longest);
}

int32_t Segments::longest() const { return index_.state().most_repeats; }
const int32_t* Segments::offsets() const { return index_.state().offsets.data(); }

}  // namespace tailgrad
