#include "kernels/cuda/gemm.cuh"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad {

using namespace cuda;

template <class T>
void Gemm<T>::cuda() const {
  if (m == 0 || n == 0) return;
  if (k > 0) {
    // A row-major matrix is its own transpose in column-major order, so BLAS is asked for out' = b' a'.
    blas_gemm<T>({transpose_b, transpose_a, n, m, k, b, transpose_b ? k : n, a, transpose_a ? m : k,
                  out.accumulate ? T{1} : T{0}, out.data, n});
  } else if (!out.accumulate) {
    fill_bytes(out.data, 0, m * n * sizeof(T));
  }
  if (bias == nullptr && !relu) return;
  const auto finish = [&]<int kVector>() {
    const auto lanes = static_cast<int32_t>(ceil_div(n, kEpilogueSlice));
    launch_threads(bias_and_relu_kernel<T, kVector>, m * lanes, *this, lanes);
  };
  with_vector_size<T>(n, finish, out.data, bias);
}

TAILGRAD_INSTANTIATE(Gemm, cuda);

}  // namespace tailgrad
