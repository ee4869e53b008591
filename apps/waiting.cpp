#include <cstdlib>

namespace tailgrad {
namespace {

// By default, OpenMP's idle threads spin for milliseconds. Where other programs keep the cores busy, that
// takes the time from the very thread that they wait for.
[[gnu::constructor(101)]] void spin_only_briefly() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) ::setenv("GOMP_SPINCOUNT", "2000", 0);
}

}  // namespace
}  // namespace tailgrad
