#include "ode/fluid/recording.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "graph/assemble.h"
#include "ode/fluid/numbered.h"

namespace tailgrad::fluid {
namespace {

// Steady traffic has no such gap, so nothing was recorded then.
constexpr double kShortestPauseS = 5;
constexpr double kGapsInAPause = 25;
// Logs are never fetched at one instant, so a few requests at each end are in only some of them.
constexpr double kMostIncomplete = 0.1;
constexpr int64_t kTooFewToJudge = 5;

class VisitReader {
 public:
  VisitReader(std::span<const SpanTable> tables, Recording& recording) : recording_(recording) {
    for (const SpanTable& table : tables) {
      for (const auto& name : table.operations()) {
        names_.emplace(name.key, &name);
        from_logs_ = from_logs_ || !name.origin.peer.empty();
        if (!name.origin.client)
          logged_.insert({name.service, family_of(name.service), name.service + '-' + name.origin.version});
      }
    }
  }

  const SpanTable::OperationName& name_of(const Span& span) const { return *names_.at(span.operation); }
  bool from_logs() const { return from_logs_; }

  // Nothing if a call's answer is not in the logs.
  std::optional<Visit> read(const SpanTree& tree) {
    tree_ = &tree;
    complete_ = !from_logs_ || tree.repairs()[SpanTree::kOrphan] == 0;
    const int32_t root = tree.top_down()[0];
    const auto& name = name_of(tree.span(root));
    if (name.origin.client) note_call(root);
    Visit visit =
        open(root, {name.service, name.origin.version, name.origin.instance, name.origin.client}, 0);
    return complete_ ? std::optional(std::move(visit)) : std::nullopt;
  }

  void require_answers() const {
    for (const auto& [peer, calls] : calls_) {
      const auto [all, unanswered] = calls;
      if (unanswered < kTooFewToJudge) continue;
      require(unanswered < all, "{} calls went to {}, but its log is not in the recording", all, peer);
      require(
          static_cast<double>(unanswered) <= kMostIncomplete * static_cast<double>(all),
          "{} of the {} calls to {} are not in its log: that is cut off, or one of its pods' logs is missing",
          unanswered, all, peer);
    }
  }

 private:
  // Returns whether the client span is all that was recorded of the call.
  bool note_call(int32_t client) {
    const bool is_leaf = tree_->children(client).empty();
    const std::string& peer = name_of(tree_->span(client)).origin.peer;
    if (logged_.contains(peer) || logged_.contains(family_of(peer))) {
      ++calls_[peer].first;
      calls_[peer].second += is_leaf ? 1 : 0;
      complete_ = complete_ && !is_leaf;
    }
    return is_leaf;
  }

  Visit open(int32_t index, const Place& place, int depth) {
    const Span& span = tree_->span(index);
    const Interval own{span.start_us, span.end_us()};
    Visit visit{number_of(place, place_numbers_, recording_.places),
                number_of(name_of(span).name, operation_numbers_, recording_.operations),
                own,
                own,
                false,
                span.detached};
    add_calls(index, place, depth, visit);
    return visit;
  }

  void add_calls(int32_t parent, const Place& place, int depth, Visit& visit) {
    require(depth < kDeepestCall, "a trace's spans are nested over {} deep", kDeepestCall);
    const Span& parent_span = tree_->span(parent);
    const bool parent_is_client = name_of(parent_span).origin.client;
    const auto length_of = [&](int32_t index) -> int64_t { return tree_->span(index).duration_us; };
    const auto children = tree_->children(parent);
    // Of the attempts under one client span, the longest.
    const auto answer = std::ranges::max_element(children, {}, length_of);
    for (const int32_t index : children) {
      const Span& span = tree_->span(index);
      const auto& [key, service, operation, origin] = name_of(span);
      const bool same_process =
          service == place.service && (origin.instance.empty() || origin.instance == place.instance);
      if (origin.client && note_call(index)) {
        visit.calls.push_back(open(
            index, {.service = origin.peer.empty() ? service + "'s other calls" : origin.peer, .waits = true},
            depth + 1));
      } else if (same_process && !span.detached && (origin.client || !parent_is_client)) {
        add_calls(index, place, depth + 1, visit);
      } else {
        Visit& call =
            visit.calls.emplace_back(open(index, {service, origin.version, origin.instance}, depth + 1));
        call.has_client_span = parent_is_client && !place.waits && index == *answer && !span.detached;
        if (call.has_client_span) call.call = {parent_span.start_us, parent_span.end_us()};
      }
    }
  }

  Recording& recording_;
  std::unordered_map<uint64_t, const SpanTable::OperationName*> names_;
  std::set<std::string> logged_;
  std::map<std::string, std::pair<int64_t, int64_t>> calls_;  // By peer: all, and those unanswered.
  std::map<Place, int32_t> place_numbers_;
  std::map<std::string, int32_t> operation_numbers_;
  const SpanTree* tree_ = nullptr;
  bool complete_ = true;
  bool from_logs_ = false;
};

double weight_of(const Origin& root, const ReadSettings& settings) {
  if (settings.sample_rate > 0) return 1 / settings.sample_rate;
  require(root.sampler.empty(), "the traces come from a {} sampler, which hides the rate: give --sample-rate",
          root.sampler);
  return root.sample_rate > 0 ? 1 / root.sample_rate : 1;
}

void fill(Recording& recording, std::span<const SpanTable> tables, const ReadSettings& settings,
          const ReadListener& listener) {
  VisitReader reader(tables, recording);
  std::multimap<std::pair<int64_t, std::string>, Recording::Request> by_start;
  const CountsByReason dropped = for_each_trace(tables, [&](const std::string& id, const SpanTree& tree) {
    const Span& root = tree.span(tree.top_down()[0]);
    if (auto visit = reader.read(tree)) {
      by_start.emplace(
          std::pair(root.start_us, id),
          Recording::Request{std::move(*visit), weight_of(reader.name_of(root).origin, settings)});
    }
  });
  for (auto& [start, request] : by_start) recording.requests.push_back(std::move(request));
  reader.require_answers();

  int64_t lost = 0;
  for (const auto& [reason, count] : dropped) lost += count;
  const int64_t all = lost + std::ssize(recording.requests);
  if (lost >= kTooFewToJudge && static_cast<double>(lost) > kMostIncomplete * static_cast<double>(all)) {
    const std::string fault =
        fmt::format("{} of {} requests have no single entry ({})", lost, all, describe_counts(dropped));
    require(!reader.from_logs(), "{}: a caller's log is cut off or missing", fault);
    if (listener.warning)
      listener.warning(fmt::format("{}: {}, so its rate may be too low", recording.path, fault));
  }
  require(recording.requests.size() >= kFewestRequests,
          "it has {} whole requests, and a recording needs at least {}", recording.requests.size(),
          kFewestRequests);
  recording.seconds = seconds_recorded(recording.requests);
}

}  // namespace

double seconds_recorded(std::span<const Recording::Request> requests) {
  const auto between = [](const auto& first, const auto& last) {
    return Interval{first.root.own.start_us, last.root.own.start_us}.seconds();
  };
  const double whole = between(requests.front(), requests.back());
  const double pause =
      std::max(kShortestPauseS, kGapsInAPause * whole / static_cast<double>(requests.size()));
  double seconds = whole;
  for (size_t i = 1; i < requests.size(); ++i) {
    if (const double gap = between(requests[i - 1], requests[i]); gap > pause) seconds -= gap;
  }
  require(seconds > 0, "all its requests start at one instant");
  return seconds;
}

double percentile_of(std::span<const Recording::Request> requests, double level) {
  std::vector<std::pair<double, double>> latencies;
  double left = 0;
  for (const auto& [root, weight] : requests) {
    latencies.emplace_back(root.own.seconds(), weight);
    left += level * weight;
  }
  std::ranges::sort(latencies);
  for (const auto& [latency, weight] : latencies) {
    left -= weight;
    if (left <= 0) return latency;
  }
  return latencies.back().first;
}

std::string family_of(std::string_view service, std::string_view version) {
  if (version.empty()) version = version_in_name(service);
  const bool named = !version.empty() && service.ends_with('-' + std::string(version));
  return std::string(service.substr(0, service.size() - (named ? version.size() + 1 : 0)));
}

Recording read_recording(const std::string& path, const ReadSettings& settings,
                         const ReadListener& listener) {
  const std::vector<SpanTable> tables = read_spans({&path, 1}, settings.replica_attribute, listener);
  Recording recording{path};
  try {
    fill(recording, tables, settings, listener);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  return recording;
}

}  // namespace tailgrad::fluid
