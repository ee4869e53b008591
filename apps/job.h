#pragma once

#include <functional>
#include <memory>

#include "base/function_ref.h"
#include "base/ranks.h"

namespace tailgrad {

// The processes that a launcher such as mpirun started together. Without one, this process alone.
class Job : public Ranks {
 public:
  bool is_first() const { return own() == 0; }
  // This process's number among those of its machine, and how many they are.
  virtual int own_on_machine() const { return 0; }
  virtual int count_on_machine() const { return 1; }

  // Called over and over while this rank waits for the others. It may throw.
  std::function<void()> while_waiting;
};

// Starts MPI. Fails in a build without it.
std::unique_ptr<Job> join_launched_job();

// Runs `work` in each process, with its share of the machine's cores. An error that all meet is reported
// once.
void run_as_job(FunctionRef<void(Job&)> work);

}  // namespace tailgrad
