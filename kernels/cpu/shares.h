#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "kernels/map.h"

// How kernels divide their work among threads. A `cost` is the work for one item, counted in values read or
// written. Every body runs with denormal numbers taken as zero, as many processors crawl through them.

namespace tailgrad {

// A multiply-add in a register tile is this many times cheaper than touching a value.
inline constexpr int64_t kProductsPerValue = 8;

// The most terms to add one after another. Longer sums are added in pairs, which keeps their digits.
inline constexpr int64_t kLongestRun = 128;

constexpr int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t round_up(int64_t count, int64_t step) { return divide_up(count, step) * step; }

using RangeBody = FunctionRef<void(int64_t begin, int64_t end)>;

// How many threads the work is worth.
int share_count(int64_t count, int64_t cost);

void for_parts(int parts, FunctionRef<void(int)> body);

// Gives each thread an even share of [0, count).
void for_shares(int64_t count, int64_t cost, RangeBody body);

// Gives each thread a run of rows with an even share of the rows and edges, each of which has this cost.
void for_row_shares(const Csr& csr, int64_t cost, RangeBody body);

// Adds up `size` values that each of `count` items contributes to, such as a parameter's gradient.
template <class T>
struct BlockSum {
  // Overwrites `sums` with the result for a block of items, which is empty only if `count` is 0.
  using Body = FunctionRef<void(int64_t begin, int64_t end, T* sums)>;

  int64_t count, cost, size;
  int64_t block = kLongestRun;
  Formula combine = Formula::add;

  // Blocks are combined in pairs and then thread by thread, always in the same order.
  void into(Output<T> out, Body body) const;
};

// Copies or adds `size` values to an output.
template <class T>
void write_out(const T* values, int64_t size, Output<T> out) {
  Map<T>{.formula = Formula::copy, .extents = flat(size), .out = out, .a = {values}}.cpu();
}

}  // namespace tailgrad
