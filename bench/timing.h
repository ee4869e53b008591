#pragma once

#include "bench/problem.h"

namespace tailgrad::bench {

// Times the rows that --benchmark_filter picks. Returns whether there were some, and none failed.
bool time_rows(const Problem& problem);

}  // namespace tailgrad::bench
