#include "graph/draw.h"

namespace tailgrad {

Diagram diagram_of(const Graph& graph, const Catalog& catalog) {
  Diagram diagram;
  for (const Graph::Node& node : graph.nodes) {
    const auto& [service, name] = catalog.operations[node.operation];
    diagram.nodes.push_back({node.stage == Stage::kStart ? catalog.services[service] + '\n' + name : ""});
  }
  for (const auto& [from, to, kind] : graph.edges) {
    diagram.edges.push_back(
        {from, to, "", kind == EdgeKind::kDetachedCall || kind == EdgeKind::kDetachedReturn});
  }
  return diagram;
}

}  // namespace tailgrad
