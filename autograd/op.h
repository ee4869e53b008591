#pragma once

#include <string_view>

#include "autograd/tape.h"

namespace tailgrad {

// What an op's backward rule is given: its result's gradient, and where to put those of its inputs.
class Backward {
 public:
  template <Real T>
  const T* gradient() const {
    return static_cast<const T*>(result_.grad);
  }

  // Where the rule must write all of x's gradient. It is null if x needs none or is undefined. Two outputs
  // never share memory, even where an op was given one tensor twice.
  template <Real T>
  Output<T> into(const Tensor& x) {
    bool accumulate = false;
    T* data = static_cast<T*>(claim(x, accumulate));
    return {data, accumulate};
  }

  // The same, with scratch memory in place of null, for kernels that always write every gradient.
  template <Real T>
  Output<T> into_or_scratch(const Tensor& x) {
    const Output<T> out = into<T>(x);
    return out.data != nullptr ? out : Output<T>{scratch<T>(x.size())};
  }

  // Makes the result's gradient that of x, which has as many elements. Where it can, it copies nothing.
  void pass_to(const Tensor& x);

  // Memory until the rule returns.
  template <class T>
  T* scratch(int64_t count) {
    return scratch_.take<T>(count);
  }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    tailgrad::run(result_.options.device, kernel);
  }

 private:
  friend class Tape;
  Backward(Tape& tape, Node& result) : tape_(tape), result_(result), scratch_(result.options.device) {}
  // An Output would come back through memory, in a way that stalls the processor.
  void* claim(const Tensor& x, bool& accumulate);

  Tape& tape_;
  Node& result_;
  Scratch scratch_;
  bool handed_over_ = false;
};

// The way to write an op, here or in your own code; ops/layer_norm.cpp is a short example. It checks that the
// inputs are alive and agree in precision and device, gives the result its memory, and records the rule.
class Op {
 public:
  // Inputs after the first may be undefined, for optional arguments.
  template <class... Others>
  Op(std::string_view name, const Tensor& first, const Others&... others)
      : name_(name), options_(first.options()) {
    add_input(first);
    (add_input(others), ...);
  }
  void add_input(const Tensor& input);

  // Errors that start with the op's name.
  template <class... Args>
  void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) const {
    if (!condition) [[unlikely]] {
      fail("{}: {}", name_, fmt::vformat(format, fmt::make_format_args(args...)));
    }
  }
  void require_fit(bool fit, const Tensor& a, const Tensor& b, std::string_view expected) const {
    require(fit, "shapes {} and {} do not fit; {}", a.shape(), b.shape(), expected);
  }
  void require_axis(const Tensor& x, int axis) const {
    require(x.shape().has_axis(axis), "the shape {} has no axis {}", x.shape(), axis);
  }
  void require_rows(const Tensor& x, int64_t count, std::string_view what) const {
    require(x.shape().rank() > 0 && x.shape()[0] == count, "the shape {} needs a row for each of the {} {}",
            x.shape(), count, what);
  }
  // For graphs and indices.
  void require_device(Device device) const;

  // Calls body(T{}) with the inputs' type.
  template <class Body>
  Tensor typed(Body&& body) const {
    return with_type(options_.dtype, body);
  }

  bool needs_gradient() const { return needs_gradient_; }

  Tensor result(const Shape& shape) const;
  // A result with the values of `input`, whose memory it shares where that is safe.
  Tensor result_viewing(const Tensor& input, const Shape& shape) const;

  // Memory that the backward rule may still read.
  template <class T>
  T* saved(int64_t count) {
    return static_cast<T*>(saved_bytes(count * sizeof(T)));
  }

  template <class Kernel>
  void run(const Kernel& kernel) const {
    tailgrad::run(options_.device, kernel);
  }

  // Records rule(Backward&) if any input needs a gradient. The rule captures by value. Pointers to the
  // inputs' values, the result's and saved() memory stay valid for it; graphs and indices must be captured
  // themselves. An op with any number of inputs may record a rule for each, if none of them calls pass_to().
  template <class Rule>
  void backward(const Tensor& result, Rule rule) const {
    if (needs_gradient_) tape_->record(result.node_, std::move(rule));
  }

 private:
  Tensor result_on_tape(const Shape& shape, void* data) const;
  void* saved_bytes(size_t bytes);

  std::string_view name_;
  TensorOptions options_;
  Tape* tape_ = Tape::thread_state().tape;
  bool recording_ = tape_ != nullptr && Tape::thread_state().recording;
  bool needs_gradient_ = false;
  std::vector<Buffer> saved_without_tape_;
};

}  // namespace tailgrad
