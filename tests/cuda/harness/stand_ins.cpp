// The CUDA runtime, cuBLAS and Thrust, as their manuals define them. The "card's" memory is the host's.

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "base/error.h"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad::cuda {

constexpr std::align_val_t kAlignment{256};

std::optional<std::string> unavailable_reason() { return std::nullopt; }
std::string device_name() { return "fiber harness"; }
void synchronize() {}
void* allocate(size_t bytes) { return ::operator new(bytes, kAlignment); }
void release(void* block) noexcept { ::operator delete(block, kAlignment); }
void keep_for_replay(const Buffer& /*buffer*/) {}
void fill_bytes(void* to, int value, size_t bytes) { std::memset(to, value, bytes); }
void upload(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
void download(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
void copy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }

// cuBLAS refuses a leading dimension below the stored matrix's rows, and does not read c when beta is 0.
template <class T>
void blas_gemm(const BlasProduct<T>& product) {
  const auto& [transpose_a, transpose_b, m, n, k, a, lda, b, ldb, beta, c, ldc] = product;
  require(m > 0 && n > 0 && k > 0 && lda >= (transpose_a ? k : m) && ldb >= (transpose_b ? n : k) && ldc >= m,
          "cuBLAS would refuse these sizes");
  for (int64_t column = 0; column < n; ++column) {
    for (int64_t row = 0; row < m; ++row) {
      double sum = beta != 0 ? beta * c[row + column * ldc] : 0;
      for (int64_t i = 0; i < k; ++i) {
        sum += a[transpose_a ? i + row * lda : row + i * lda] *
               b[transpose_b ? column + i * ldb : i + column * ldb];
      }
      c[row + column * ldc] = static_cast<T>(sum);
    }
  }
}
template void blas_gemm(const BlasProduct<float>&);
template void blas_gemm(const BlasProduct<double>&);

void stable_sort_by_key(int32_t* keys, int32_t* values, int32_t count) {
  std::vector<std::pair<int32_t, int32_t>> pairs(count);
  for (int32_t i = 0; i < count; ++i) pairs[i] = {keys[i], values[i]};
  std::ranges::stable_sort(pairs, {}, &std::pair<int32_t, int32_t>::first);
  for (int32_t i = 0; i < count; ++i) std::tie(keys[i], values[i]) = pairs[i];
}

}  // namespace tailgrad::cuda
