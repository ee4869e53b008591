#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/threads.cuh"
#include "kernels/longest_path.h"

// A thread walks one column of one graph, and reads only what it wrote itself.
namespace tailgrad::cuda {

struct PathWalk {
  int32_t first = 0, last = 0;
  int64_t column;

  template <class T>
  __device__ explicit PathWalk(const LongestPath<T>& paths) : column(thread_number() % paths.width) {
    const int64_t graph = thread_number() / paths.width;
    if (graph >= paths.graphs) return;
    first = paths.offsets[graph];
    last = paths.offsets[graph + 1];
  }
};

template <class T>
__global__ void longest_path_kernel(LongestPath<T> kernel) {
  const Csr& csr = kernel.incoming;
  const auto [first, last, column] = PathWalk(kernel);
  for (int32_t node = first; node < last; ++node) {
    const int64_t at = node * kernel.width + column;
    const T duration = kernel.durations[at];
    T start = 0;
    bool waits = false;
    for (int32_t position = csr.offsets[node]; position < csr.offsets[node + 1]; ++position) {
      const int32_t earlier = csr.columns[position];
      if (earlier < first || earlier >= node) continue;
      const T finish = kernel.finishes[earlier * kernel.width + column];
      start = waits ? log_add_exp(start, finish) : finish;
      waits = true;
    }
    kernel.starts[at] = start;
    kernel.finishes[at] = start + duration;
  }
}

template <class T>
__global__ void longest_path_backward_kernel(LongestPathBackward<T> kernel) {
  const LongestPath<T>& forward = kernel.forward;
  const Csr& csr = kernel.outgoing;
  const auto [first, last, column] = PathWalk(forward);
  for (int32_t node = last - 1; node >= first; --node) {
    const int64_t at = node * forward.width + column;
    const T finish = forward.finishes[at];
    T total = kernel.dy[at];
    for (int32_t position = csr.offsets[node]; position < csr.offsets[node + 1]; ++position) {
      const int32_t later = csr.columns[position];
      if (later <= node || later >= last) continue;
      const int64_t other = later * forward.width + column;
      total = MulAdd(Exp(finish - forward.starts[other]), kernel.totals[other], total);
    }
    kernel.totals[at] = total;
    put(kernel.ddurations, at, total);
  }
}

}  // namespace tailgrad::cuda
