#include "base/diagram.h"

#include <fmt/core.h>

namespace tailgrad {
namespace {

// Graphviz expands entities and backslash escapes, such as \N, even between quotes.
std::string dot_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      quoted += {'\\', letter};
    } else if (letter == '&') {
      quoted += "&amp;";
    } else if (letter == '\n') {
      quoted += "\\n";
    } else {
      quoted += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return quoted + '"';
}

}  // namespace

std::string as_dot(const Diagram& diagram) {
  constexpr std::string_view kMarked = " color=orangered penwidth=2";
  std::string text =
      fmt::format("digraph {{\n  label={} labelloc=t ranksep=0.2\n  node [shape=box style=rounded]\n",
                  dot_string(diagram.title));
  for (int32_t number = 0; const auto& [label, marked] : diagram.nodes) {
    text += fmt::format("  {} [label={}{}{}]\n", number++, dot_string(label),
                        label.empty() ? " shape=point" : "", marked ? kMarked : "");
  }
  for (const Diagram::Edge& edge : diagram.edges) {
    text += fmt::format("  {} -> {} [label={}{}{}]\n", edge.from, edge.to, dot_string(edge.label),
                        edge.dashed ? " style=dashed" : "", edge.marked ? kMarked : "");
  }
  return text + "}\n";
}

}  // namespace tailgrad
