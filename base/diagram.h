#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tailgrad {

// A directed graph to look at: in a report, or through Graphviz.
struct Diagram {
  struct Node {
    std::string label;  // A node without one is a dot.
    bool marked = false;
  };
  struct Edge {
    int32_t from, to;
    std::string label;
    bool dashed = false;
    bool marked = false;
  };

  std::string title;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

// In Graphviz's language. Every label stays plain text.
std::string as_dot(const Diagram& diagram);

}  // namespace tailgrad
