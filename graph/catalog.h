#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/call_tree.h"

namespace tailgrad {

// The distinct names and call trees of some traces. Everything is numbered in the order in which it first
// appears in time, so later requests never change the numbers of earlier ones.
struct Catalog {
  struct Operation {
    int32_t service;
    std::string name;

    bool operator==(const Operation&) const = default;
  };

  std::vector<std::string> services;
  std::vector<Operation> operations;
  std::vector<int32_t> apis;            // Each is the operation of a root span.
  std::vector<CallTree> span_variants;  // For span_graph. The order of calls is not part of these.
  std::vector<CallTree> pert_variants;  // For pert_graph.

  const std::string& api_service(int32_t api) const { return services[operations[apis[api]].service]; }
  const std::string& api_operation(int32_t api) const { return operations[apis[api]].name; }

  bool operator==(const Catalog&) const = default;
};

// For each API of `from`, the API of `to` with the same names, or -1.
std::vector<int32_t> match_apis(const Catalog& from, const Catalog& to);

// JSON text, for a model file.
std::string serialize(const Catalog& catalog);

// Checks every index and tree, and fails on a damaged or newer catalog.
Catalog parse_catalog(std::string_view text);

}  // namespace tailgrad
