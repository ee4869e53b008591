#pragma once

#include <cstdint>

// The calls into cuBLAS and Thrust, as thin as they can be: these alone have stand-ins in the test harness.
namespace tailgrad::cuda {

// BLAS's own convention: matrices are column-major, and c [m, n] = op(a) op(b) + beta c. m, n, k > 0.
template <class T>
struct BlasProduct {
  bool transpose_a, transpose_b;
  int64_t m, n, k;
  const T* a;
  int64_t lda;
  const T* b;
  int64_t ldb;
  T beta;
  T* c;
  int64_t ldc;
};
template <class T>
void blas_gemm(const BlasProduct<T>& product);

// Sorts both arrays in place by key, keeping the order of equal keys.
void stable_sort_by_key(int32_t* keys, int32_t* values, int32_t count);

}  // namespace tailgrad::cuda
