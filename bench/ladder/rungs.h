#pragma once

#include <array>

#include "kernels/message_passing.h"

// The book's two ladders, from the plainest message passing to the kernel that ships. Every rung takes an
// unweighted sum in float32, and overwrites its output.
namespace tailgrad::ladder {

struct Sum {
  Aggregate<float> kernel;
  const int32_t *sources, *targets;  // the same edges, as a list
};

struct Rung {
  const char* method;
  void (*run)(const Sum&);
};

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): both are constants
extern const std::array<Rung, 4> kCpuRungs, kCudaRungs;

}  // namespace tailgrad::ladder
