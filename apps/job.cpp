#include "apps/job.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/threads.h"

namespace tailgrad {

void run_as_job(FunctionRef<void(Job&)> work) {
  // Starting MPI takes a few tenths of a second, so it waits for a sign of mpirun or srun.
  const bool launched = std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  const std::unique_ptr<Job> job = launched ? join_launched_job() : std::make_unique<Job>();
  if (job->count_on_machine() > 1) {
    const auto cores = static_cast<int>(std::thread::hardware_concurrency());
    set_thread_count(std::clamp(cores / job->count_on_machine(), 1, thread_count()));
  }
  try {
    work(*job);
  } catch (const std::exception& error) {
    if (job->is_first()) throw;
    // If the first rank meets the same error, the launcher ends this one meanwhile.
    std::this_thread::sleep_for(std::chrono::seconds(5));
    fail("rank {}: {}", job->own(), error.what());
  }
}

}  // namespace tailgrad
