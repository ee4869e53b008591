#pragma once

#include <map>

#include "autograd/tape.h"
#include "base/diagram.h"

namespace tailgrad {

// While one lives, it draws the ops that a tape records. What needs a gradient is marked.
//
//   TapeDrawing drawing(tape, parameters.named());
//   const Tensor loss = mse(model(x), y);
//   write_file("tape.dot", as_dot(drawing.diagram()));
class TapeDrawing {
 public:
  explicit TapeDrawing(Tape& tape, const std::map<std::string, Tensor>& names = {});
  TapeDrawing(const TapeDrawing&) = delete;
  TapeDrawing& operator=(const TapeDrawing&) = delete;
  ~TapeDrawing() { tape_.drawing_ = outer_; }

  const Diagram& diagram() const { return diagram_; }

 private:
  friend class Op;
  void add_input(const Op* op, const Tensor& input);
  void add_result(const Op* op, std::string_view name, const Tensor& result);
  int32_t add_node(std::string_view name, const Tensor& tensor);

  Tape& tape_;
  TapeDrawing* outer_;
  Diagram diagram_;
  std::map<const Node*, std::string> names_;
  // Keeping a tensor keeps its address from being used again.
  std::map<const Node*, std::pair<Tensor, int32_t>> drawn_;
  std::multimap<const Op*, int32_t> inputs_;  // of ops that have no result yet
};

}  // namespace tailgrad
