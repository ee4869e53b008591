// The forward pass of message passing, on each rung of the book's ladders.

#include "bench/ladder/checked.h"
#include "bench/work.h"

namespace tailgrad::bench {
namespace {

template <int kRung>
void prepare(Work& work) {
  const ladder::Rung* rung = &ladder::kCpuRungs[kRung];
#ifdef TAILGRAD_CUDA_LADDER
  if (work.device == Device::cuda) rung = &ladder::kCudaRungs[kRung];
#endif
  const Tensor x = work.constant("x", {work.problem.nodes, work.problem.flags.width});
  work.pass = ladder::checked(*rung, x, work.problem.edges);
  work.bytes = static_cast<double>(4 * (2 * x.size() + work.problem.nodes + work.problem.edge_count()));
  work.formulas = rung->method;
}

const Row kFirst("ladder_1", prepare<0>, {.sparse = true});
const Row kSecond("ladder_2", prepare<1>, {.sparse = true});
const Row kThird("ladder_3", prepare<2>, {.sparse = true});
const Row kFourth("ladder_4", prepare<3>, {.sparse = true});

}  // namespace
}  // namespace tailgrad::bench
