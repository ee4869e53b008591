#pragma once

#include "bench/problem.h"

namespace tailgrad::bench {

// Writes graph.safetensors, and NAME.DEVICE.safetensors with the inputs and the results of each row that
// --benchmark_filter picks. A row that fails leaves the reason in its file's metadata. Returns whether none
// did.
bool dump_rows(const Problem& problem);

}  // namespace tailgrad::bench
