#pragma once

#include <functional>
#include <optional>
#include <string>

#include "autograd/ops.h"
#include "bench/problem.h"
#include "nn/parameters.h"

namespace tailgrad::bench {

// What a row times, and what a peer needs to repeat it. A row's function fills it in, usually by drawing some
// variables and calling differentiate(). Any other row sets `pass` and `results` itself.
class Work {
 public:
  Work(const Problem& problem, Device device) : problem(problem), device(device) {}

  Adjacency edges() const { return {problem.edges, problem.nodes, device}; }
  Segments graphs() const { return Segments(problem.sizes, device); }

  // Uniform in [-scale, scale), from a counter hash that the peers compute too.
  Tensor constant(const std::string& name, const Shape& shape, float scale = 1);
  // The same, with a gradient that is compared.
  Tensor variable(const std::string& name, const Shape& shape, float scale = 1);

  // These go to the peers in full.
  void variables(const Parameters& parameters);
  void give(const std::string& name, const Tensor& values) { inputs["given/" + name] = values.copy(); }
  void give(const std::string& name, std::span<const int32_t> ids);

  // The pass is `function` on a tape and then the backward pass from a drawn "seed". The results are "out"
  // and each variable's gradient under its name.
  void differentiate(std::function<Tensor()> function);

  const Problem& problem;
  const Device device;

  std::function<void()> pass;
  std::function<void()> forward, backward;  // its halves, if it has them
  std::function<NamedTensors()> results;    // of the latest pass; none if there is nothing to compare
  NamedTensors inputs;                      // as a dump has them

  // The least that a pass must move and compute, and the formulas for that.
  double bytes = 0;
  double flops = 0;
  std::string formulas;

 private:
  NamedTensors variables_;
  std::optional<Tape> tape_;
  Tensor out_;
};

struct RowOptions {
  std::optional<Device> only_on;
  bool sparse = false;      // it runs on one large graph too
  bool has_halves = false;  // it sets `forward` and `backward`, as differentiate() does
};

// Defining one adds the rows NAME/cpu and NAME/cuda. One named OP:OTHER is a rival of OP, which the race
// checks against OP's results and counts among its peers.
struct Row {
  Row(const char* name, void (*prepare)(Work&), RowOptions options = {}) noexcept;

  // Those that can run with these flags, by name.
  static std::vector<const Row*> all(const Flags& flags);

  std::vector<Device> devices() const {
    return options.only_on ? std::vector{*options.only_on} : std::vector{Device::cpu, Device::cuda};
  }

  const char* name;
  void (*prepare)(Work&);
  RowOptions options;

 private:
  const Row* previous_;
};

// Ids as the smallest floating-point type that holds them exactly.
Tensor tensor_of_ids(std::span<const int32_t> ids);

}  // namespace tailgrad::bench
