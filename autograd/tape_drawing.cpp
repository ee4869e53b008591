#include "autograd/tape_drawing.h"

namespace tailgrad {

TapeDrawing::TapeDrawing(Tape& tape, const std::map<std::string, Tensor>& names)
    : tape_(tape), outer_(std::exchange(tape.drawing_, this)) {
  for (const auto& [name, tensor] : names) names_[tensor.node_] = name;
}

int32_t TapeDrawing::add_node(std::string_view name, const Tensor& tensor) {
  const auto number = static_cast<int32_t>(diagram_.nodes.size());
  diagram_.nodes.push_back({fmt::format("{}\n{}", name, tensor.shape()), tensor.requires_grad()});
  drawn_[tensor.node_] = {tensor, number};
  return number;
}

void TapeDrawing::add_input(const Op* op, const Tensor& input) {
  if (!drawn_.contains(input.node_)) {
    const char* const kind = input.leaf_ != nullptr && input.requires_grad() ? "parameter" : "input";
    add_node(names_.try_emplace(input.node_, kind).first->second, input);
  }
  inputs_.emplace(op, drawn_[input.node_].second);
}

void TapeDrawing::add_result(const Op* op, std::string_view name, const Tensor& result) {
  const int32_t to = add_node(name, result);
  for (auto [input, end] = inputs_.equal_range(op); input != end; ++input) {
    diagram_.edges.push_back(
        {.from = input->second, .to = to, .marked = diagram_.nodes[input->second].marked});
  }
  inputs_.erase(op);
}

}  // namespace tailgrad
