#include <cublas_v2.h>

#include <type_traits>

#include "base/error.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/libraries.h"
#include "kernels/memory.h"

namespace tailgrad::cuda {
namespace {

// The size that cuBLAS's manual recommends for Hopper. With its own workspace it allocates nothing later.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

const char* library() {
  static const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  return name.c_str();
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuBLAS failed: {}", TAILGRAD_FIND(library(), cublasGetStatusString)(status));
}

// The default mode uses neither TF32 nor atomics, so results have full precision and repeat.
cublasHandle_t handle() {
  static auto* const only = [] {
    static const Buffer workspace = tailgrad::allocate(Device::cuda, kWorkspaceBytes);
    cublasHandle_t made = nullptr;
    check(TAILGRAD_FIND(library(), cublasCreate_v2)(&made));
    check(TAILGRAD_FIND(library(), cublasSetStream_v2)(made, stream()));
    check(TAILGRAD_FIND(library(), cublasSetWorkspace_v2)(made, workspace.get(), kWorkspaceBytes));
    return made;
  }();
  return only;
}

template <class T>
auto find_gemm() {
  if constexpr (std::is_same_v<T, float>) {
    return TAILGRAD_FIND(library(), cublasSgemm_v2_64);
  } else {
    return TAILGRAD_FIND(library(), cublasDgemm_v2_64);
  }
}

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

template <class T>
void blas_gemm(const BlasProduct<T>& product) {
  static const auto gemm = find_gemm<T>();
  const auto& [transpose_a, transpose_b, m, n, k, a, lda, b, ldb, beta, c, ldc] = product;
  const T one = 1;
  check(gemm(handle(), operation(transpose_a), operation(transpose_b), m, n, k, &one, a, lda, b, ldb, &beta,
             c, ldc));
}

template void blas_gemm(const BlasProduct<float>&);
template void blas_gemm(const BlasProduct<double>&);

}  // namespace tailgrad::cuda
