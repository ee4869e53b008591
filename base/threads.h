#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace tailgrad {

// Zero means every core that this process may use.
void set_thread_count(int count);

// The threads that a parallel loop started here would get: 1 inside another parallel loop.
int thread_count();

// From 0, within the parallel loop that this thread is in.
int thread_number();

// Calls body(part) for each part in [0, parts), part p on thread p % thread_count(). If several parts throw,
// the lowest one's exception is rethrown.
void parallel_parts(int parts, FunctionRef<void(int)> body);

// How many parts `count` items are worth, when a thread needs `grain` of them to pay for waking it.
int part_count(int64_t count, int64_t grain);

// Calls body(begin, end) on part_count(count, grain) even shares of [0, count).
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace tailgrad
