#include "graph/catalog.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tailgrad {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr size_t kNumbersPerCall = 5;
constexpr const char* kDamaged = "the catalog of call trees is damaged";

json flatten(const std::vector<CallTree>& trees) {
  std::vector<std::vector<int32_t>> rows;
  for (const CallTree& tree : trees) {
    auto& row = rows.emplace_back();
    for (const Call& call : tree) {
      row.insert(row.end(), {call.operation, call.parent, call.sent, call.returned, call.detached ? 1 : 0});
    }
  }
  return rows;
}

std::vector<CallTree> unflatten(const json& rows, int32_t operation_count) {
  std::vector<CallTree> trees;
  for (const auto& row : rows.get<std::vector<std::vector<int32_t>>>()) {
    require(row.size() % kNumbersPerCall == 0, kDamaged);
    CallTree& tree = trees.emplace_back();
    for (size_t at = 0; at < row.size(); at += kNumbersPerCall) {
      tree.push_back({row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4] != 0});
    }
    require(is_well_formed(tree, operation_count), kDamaged);
  }
  return trees;
}

}  // namespace

std::vector<int32_t> match_apis(const Catalog& from, const Catalog& to) {
  std::map<std::pair<std::string_view, std::string_view>, int32_t> known;
  for (int32_t api = 0; api < std::ssize(to.apis); ++api) {
    known[{to.api_service(api), to.api_operation(api)}] = api;
  }
  std::vector<int32_t> matches;
  for (int32_t api = 0; api < std::ssize(from.apis); ++api) {
    const auto found = known.find({from.api_service(api), from.api_operation(api)});
    matches.push_back(found == known.end() ? -1 : found->second);
  }
  return matches;
}

std::string serialize(const Catalog& catalog) {
  json operations = json::array();
  for (const auto& [service, name] : catalog.operations) operations.push_back(json::array({service, name}));
  return json{{"version", kVersion},
              {"services", catalog.services},
              {"operations", operations},
              {"apis", catalog.apis},
              {"span_variants", flatten(catalog.span_variants)},
              {"pert_variants", flatten(catalog.pert_variants)}}
      .dump();
}

Catalog parse_catalog(std::string_view text) try {
  const json stored = json::parse(text);
  const int version = stored.at("version");
  require(version == kVersion, "the catalog of call trees has version {}, and this tailgrad reads version {}",
          version, kVersion);
  Catalog catalog;
  stored.at("services").get_to(catalog.services);
  for (const json& operation : stored.at("operations")) {
    const int32_t service = operation.at(0);
    require(service >= 0 && service < std::ssize(catalog.services), kDamaged);
    catalog.operations.push_back({service, operation.at(1)});
  }
  const auto operation_count = static_cast<int32_t>(catalog.operations.size());
  stored.at("apis").get_to(catalog.apis);
  for (const int32_t api : catalog.apis) require(api >= 0 && api < operation_count, kDamaged);
  catalog.span_variants = unflatten(stored.at("span_variants"), operation_count);
  catalog.pert_variants = unflatten(stored.at("pert_variants"), operation_count);
  return catalog;
} catch (const json::exception&) {
  fail(kDamaged);
}

}  // namespace tailgrad
