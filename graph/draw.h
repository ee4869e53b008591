#pragma once

#include "base/diagram.h"
#include "graph/catalog.h"
#include "graph/graphs.h"

namespace tailgrad {

// With the graph's own numbers for nodes and edges. A span's first stage has its names, and its other stages
// are dots. A call that is not waited for is dashed.
Diagram diagram_of(const Graph& graph, const Catalog& catalog);

}  // namespace tailgrad
