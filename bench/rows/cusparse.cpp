// The rivals of message_passing: each of cuSPARSE's algorithms, with descriptors and analysis made
// beforehand.

#include "bench/work.h"
#include "kernels/cuda/sparse_product.h"

namespace tailgrad::bench {
namespace {

template <int kAlgorithm>
void prepare(Work& work) {
  const Shape shape{work.problem.nodes, work.problem.flags.width};
  const Adjacency edges = work.edges();
  const Tensor x = work.constant("x", shape);
  const Tensor seed = work.constant("seed", shape);
  const Tensor out = Tensor::zeros(shape, x.options());
  const Tensor dx = Tensor::zeros(shape, x.options());
  const auto product = [&](const Csr& csr, const Tensor& from, const Tensor& to) {
    return cuda::SparseProduct(csr, csr.rows, shape[1], from.data<float>(), to.mutable_data<float>(),
                               kAlgorithm);
  };
  // The products own neither the graph nor the tensors.
  work.pass = [edges, x, seed, forward = product(edges.incoming(), x, out),
               backward = product(edges.outgoing(), seed, dx)] {
    forward();
    backward();
  };
  work.results = [=] { return NamedTensors{{"out", out}, {"x", dx}}; };
}

static_assert(cuda::SparseProduct::kAlgorithms == 3);
constexpr RowOptions kOptions{.only_on = Device::cuda, .sparse = true};
const Row kFirst("message_passing:cusparse_alg1", prepare<1>, kOptions);
const Row kSecond("message_passing:cusparse_alg2", prepare<2>, kOptions);
const Row kThird("message_passing:cusparse_alg3", prepare<3>, kOptions);

}  // namespace
}  // namespace tailgrad::bench
