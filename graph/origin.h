#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tailgrad {

// Where a span ran and how it came to be recorded. Empty or zero is unknown.
struct Origin {
  std::string version;
  std::string instance;
  bool client = false;  // The span is the wait for a call.
  std::string peer;     // The replica that it called, where only this side was logged.
  double sample_rate = 0;
  std::string sampler;  // One that does not keep a fixed share of the traces.

  uint64_t hash() const;
};

// Makes an Origin of the tags or columns of a span and of its process, in any order.
class OriginTags {
 public:
  // If `replica_attribute` is not empty, it alone gives the version.
  explicit OriginTags(std::string_view replica_attribute) : replica_attribute_(replica_attribute) {}

  void add(std::string_view key, std::string_view value);
  Origin origin() const;

 private:
  std::string_view replica_attribute_;
  Origin origin_;
  size_t version_rank_ = SIZE_MAX;
  size_t instance_rank_ = SIZE_MAX;
};

// What follows the service's own name in reviews-v2 or shop-canary, or nothing.
std::string_view version_in_name(std::string_view name);

}  // namespace tailgrad
