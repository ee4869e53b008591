#pragma once

#include "kernels/cuda/row_plan.cuh"

namespace tailgrad::cuda {

// Hubs' pieces come first, then the other long rows, and tasks with nothing to do come last. Short rows move
// only among their neighbours, with which they share cache lines.
static __global__ void rank_tasks_kernel(RowPlan plan, int32_t* ranks, int32_t* numbers) {
  constexpr int32_t kNeighbours = 4096;
  constexpr int32_t kLengths = 256;
  const int64_t number = thread_number();
  if (number >= plan.tasks()) return;
  const RowTask task = plan.task(number);
  const int32_t length = plan.end(task) - plan.begin(task);
  const int32_t group = task.slot >= 0                     ? 0
                        : length > RowPlan::kSmallestChunk ? 1
                                                           : 2 + task.row / kNeighbours;
  ranks[number] = task.slot == RowTask::kNothing ? INT32_MAX : group * kLengths - min(length, kLengths - 1);
  numbers[number] = static_cast<int32_t>(number);
}

static __global__ void write_schedule_kernel(RowPlan plan, const int32_t* numbers, RowTask* schedule) {
  if (thread_number() < plan.tasks()) schedule[thread_number()] = plan.task(numbers[thread_number()]);
}

}  // namespace tailgrad::cuda
