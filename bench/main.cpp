#include <fmt/core.h>
#include <hwy/targets.h>

#include "base/threads.h"
#include "bench/dump.h"
#include "bench/timing.h"

int main(int argc, char** argv) try {
  using namespace tailgrad;
  bench::Flags flags;
  if (const auto status = bench::parse_flags(argc, argv, flags)) return *status;
  if (flags.threads > 0) set_thread_count(flags.threads);
  if (flags.at_most_avx2) hwy::DisableTargets(HWY_AVX2 - 1);  // Wider targets have lower bits.
  const bench::Problem problem(flags);
  return (flags.dump_folder.empty() ? bench::time_rows(problem) : bench::dump_rows(problem)) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "tailgrad_bench: {}\n", error.what());
  return 1;
}
