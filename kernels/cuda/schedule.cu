#include "kernels/arena.h"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/schedule.cuh"
#include "kernels/cuda/schedule.h"

namespace tailgrad::cuda {

DeviceArray<RowTask> schedule_rows(const Csr& csr) {
  const RowPlan plan(csr);
  if (plan.slots == 0) return {};
  Scratch scratch(Device::cuda);
  auto* const ranks = scratch.take<int32_t>(plan.tasks());
  auto* const numbers = scratch.take<int32_t>(plan.tasks());
  launch_threads(rank_tasks_kernel, plan.tasks(), plan, ranks, numbers);
  stable_sort_by_key(ranks, numbers, plan.tasks());
  DeviceArray<RowTask> schedule(plan.tasks(), Device::cuda);
  launch_threads(write_schedule_kernel, plan.tasks(), plan, numbers, schedule.data());
  return schedule;
}

}  // namespace tailgrad::cuda
