#include "base/threads.h"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace tailgrad {

void set_thread_count(int count) { omp_set_num_threads(count > 0 ? count : omp_get_num_procs()); }

int thread_count() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

int thread_number() { return omp_get_thread_num(); }

void parallel_parts(int parts, FunctionRef<void(int)> body) {
  if (parts <= 1 || thread_count() == 1) {
    for (int part = 0; part < parts; ++part) body(part);
    return;
  }
  std::exception_ptr failure;
  int failed_part = parts;
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    try {
      body(part);
    } catch (...) {
#pragma omp critical
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

int part_count(int64_t count, int64_t grain) {
  const int64_t worthwhile = count / std::max<int64_t>(grain, 1);
  return worthwhile <= 1 ? 1 : static_cast<int>(std::min<int64_t>(worthwhile, thread_count()));
}

void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  const int parts = part_count(count, grain);
  parallel_parts(parts, [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace tailgrad
