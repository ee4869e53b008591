#include "graph/origin.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "base/error.h"
#include "graph/numbering.h"
#include "graph/readers/numbers.h"

namespace tailgrad {
namespace {

// The earliest that a span has counts.
constexpr std::array<std::string_view, 5> kVersionKeys{
    "service.version", "version", "app.version", "app.kubernetes.io/version", "istio.canonical_revision"};
constexpr std::array<std::string_view, 8> kInstanceKeys{
    "instance", "k8s.pod.name", "pod", "service.instance.id", "host.name", "hostname", "ip", "node_id"};

void take_if_better(std::span<const std::string_view> keys, std::string_view key, std::string_view value,
                    size_t& rank, std::string& taken) {
  const size_t place = std::ranges::find(keys, key) - keys.begin();
  if (place == keys.size() || place >= rank) return;
  rank = place;
  taken = value;
}

}  // namespace

uint64_t Origin::hash() const {
  return mix_keys(hash_text(version), hash_text(instance), hash_text(peer), hash_text(sampler), client,
                  std::bit_cast<uint64_t>(sample_rate));
}

void OriginTags::add(std::string_view key, std::string_view value) {
  if (value.empty()) return;
  take_if_better(replica_attribute_.empty() ? std::span<const std::string_view>(kVersionKeys)
                                            : std::span(&replica_attribute_, 1),
                 key, value, version_rank_, origin_.version);
  take_if_better(kInstanceKeys, key, value, instance_rank_, origin_.instance);
  if (key == "span.kind") origin_.client = value == "client" || value == "CLIENT";
  if (key == "sampler.type" && value != "probabilistic" && value != "const") origin_.sampler = value;
  if (key == "sampler.param")
    origin_.sample_rate = parse_number(value, value.contains(',') ? ',' : '.').value_or(1);
}

Origin OriginTags::origin() const {
  Origin origin = origin_;
  if (!origin.sampler.empty()) origin.sample_rate = 0;
  require(origin.sample_rate >= 0 && origin.sample_rate <= 1,
          "the sampling probability {} is not between 0 and 1", origin.sample_rate);
  return origin;
}

std::string_view version_in_name(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos || dash == 0) return {};
  const std::string_view last = name.substr(dash + 1);
  const bool numbered =
      last.size() > 1 && last[0] == 'v' && last.find_first_not_of("0123456789.", 1) == last.npos;
  constexpr std::array<std::string_view, 5> kNamed{"canary", "stable", "primary", "blue", "green"};
  return numbered || std::ranges::contains(kNamed, last) ? last : std::string_view();
}

}  // namespace tailgrad
