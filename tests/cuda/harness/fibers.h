#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

#include "base/function_ref.h"

// Runs a CUDA kernel's threads as fibers on one CPU thread, block after block. A misused barrier or shuffle
// prints what is wrong and aborts.
namespace tailgrad::fibers {

// Each warp runs alone to the block's next barrier, and each lane alone to its warp's next exchange. Blocks,
// warps and lanes go in this order, so a missing barrier spoils the result in at least one of the two.
enum class Order : uint8_t { rising, falling };
void set_order(Order order);

void run_grid(int64_t blocks, int threads, size_t shared_bytes, FunctionRef<void()> thread);

struct Number {
  unsigned x = 0;
};
struct Position {
  Number thread, block, threads, blocks;
};
inline Position position;  // of the running thread

// The running block's. It starts full of NaN, and has its exact size so that ASan sees an overrun.
void* shared_memory();

// Waits for the whole block, and says whether any thread voted yes.
bool block_barrier(bool vote, std::source_location where);

// Waits for the lanes in `mask`. Returns the value that the lane `source` brought, and a bit for each lane
// whose value was not 0.
struct Exchanged {
  uint64_t value;
  unsigned votes;
};
Exchanged exchange(unsigned mask, uint64_t value, unsigned source, std::source_location where);

}  // namespace tailgrad::fibers
