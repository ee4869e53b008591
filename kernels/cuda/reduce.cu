#include "kernels/cuda/reduce.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Reduce<T>::cuda() const {
  if (reduction == Reduction::max) return reduce_columns(outer, count, inner, ReduceTerms<T, true>{*this});
  reduce_columns(outer, count, inner, ReduceTerms<T, false>{*this});
}

TAILGRAD_INSTANTIATE(Reduce, cuda);

}  // namespace tailgrad
