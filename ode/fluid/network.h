#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ode/fluid/phase_type.h"

// An application as a queueing network (Section 2 of the paper). Times are in seconds.
namespace tailgrad::fluid {

inline constexpr int32_t kNone = -1;

struct Queue {
  std::string name;
  double processors = 0;     // k. A delay queue has none: its jobs never slow each other.
  double smoothing = 1;      // z of Eq. 3.
  int32_t share = kNone;     // For a replica of a balanced group, its place among the shares.
  std::string host, subset;  // What a service mesh calls it.

  bool is_delay() const { return processors == 0; }
};

struct JobClass {
  std::string name;
  int32_t queue = 0;
  PhaseType service;
  bool awaited = true;  // Otherwise its jobs run beside their requests, and only add load.
};

// One of the classes that a route may lead to, in proportion to `affinity` times the share, if it has one.
struct Branch {
  int32_t job_class = 0;
  int32_t share = kNone;
  double affinity = 1;
};

// Part of a row of P. What a class's routes leave of its jobs, leaves the network.
struct Route {
  int32_t from = kNone;  // kNone for arrivals.
  double probability = 1;
  std::vector<Branch> branches;
  bool forks = false;  // It starts new jobs, `probability` of them on average, and takes none away.
};

// The replicas behind one load balancer have the shares [first, first + size), which sum to 1.
struct Group {
  std::string name;
  int32_t first = 0;
  int32_t size = 0;
};

// What the operator sets, and the load.
struct Setting {
  double rate = 0;
  std::vector<double> shares;
};

struct Network {
  std::vector<Queue> queues;
  std::vector<JobClass> classes;
  std::vector<Route> routes;
  std::vector<Group> groups;
  Setting base;  // At which it was extracted.

  // The queue of each share.
  std::vector<int32_t> replicas() const;
  // Fails unless every index is in range and every number makes sense.
  void check() const;
};

// The queue with this name. The message lists the replicas.
int32_t replica_named(const Network& network, std::string_view name);

// Jobs a second into each class: the traffic equations.
std::vector<double> class_traffic(const Network& network, const Setting& setting);

// The mean number of each class's jobs in service, were there processors enough.
std::vector<double> class_demand(const Network& network, const Setting& setting);

// Keeps a route's branches defined where all their shares are zero.
inline constexpr double kLeastWeight = 1e-15;

}  // namespace tailgrad::fluid
