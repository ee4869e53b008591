// What a build without MPI links in place of job_mpi.cpp.

#include "apps/job.h"
#include "base/error.h"

namespace tailgrad {

std::unique_ptr<Job> join_launched_job() {
  fail(
      "this tailgrad was built without MPI: run it without a launcher, or install libopenmpi-dev and "
      "rebuild");
}

}  // namespace tailgrad
