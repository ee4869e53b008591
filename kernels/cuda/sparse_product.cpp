#include "kernels/cuda/sparse_product.h"

#include <cusparse.h>

#include <array>

#include "base/error.h"
#include "kernels/cuda/driver.h"
#include "kernels/device.h"
#include "kernels/map.h"
#include "kernels/memory.h"

namespace tailgrad::cuda {
namespace {

const char* library() {
  static const std::string name = fmt::format("libcusparse.so.{}", CUSPARSE_VER_MAJOR);
  return name.c_str();
}

void check(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail("cuSPARSE failed: {}", TAILGRAD_FIND(library(), cusparseGetErrorString)(status));
}

cusparseHandle_t handle() {
  static auto* const only = [] {
    cusparseHandle_t made = nullptr;
    check(TAILGRAD_FIND(library(), cusparseCreate)(&made));
    check(TAILGRAD_FIND(library(), cusparseSetStream)(made, stream()));
    return made;
  }();
  return only;
}

std::shared_ptr<cusparseDnMatDescr> dense_matrix(int64_t rows, int64_t width, const float* values) {
  cusparseDnMatDescr_t made = nullptr;
  check(TAILGRAD_FIND(library(), cusparseCreateDnMat)(&made, rows, width, width, const_cast<float*>(values),
                                                      CUDA_R_32F, CUSPARSE_ORDER_ROW));
  return {made, TAILGRAD_FIND(library(), cusparseDestroyDnMat)};
}

std::shared_ptr<const cusparseSpMatDescr> sparse_matrix(const Csr& csr, int32_t columns,
                                                        const float* values) {
  cusparseConstSpMatDescr_t made = nullptr;
  check(TAILGRAD_FIND(library(), cusparseCreateConstCsr)(
      &made, csr.rows, columns, csr.edges, csr.offsets, csr.columns, values, CUSPARSE_INDEX_32I,
      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return {made, TAILGRAD_FIND(library(), cusparseDestroySpMat)};
}

}  // namespace

struct SparseProduct::Plan {
  DeviceArray<float> ones;
  std::shared_ptr<const cusparseSpMatDescr> matrix;
  std::shared_ptr<cusparseDnMatDescr> x, out;
  cusparseSpMMAlg_t algorithm;
  Buffer workspace;

  // Sizing, analysis and the product itself differ only in their last argument.
  template <class Function, class Last>
  void call(Function function, Last last) const {
    const float one = 1;
    const float zero = 0;
    check(function(handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one,
                   matrix.get(), x.get(), &zero, out.get(), CUDA_R_32F, algorithm, last));
  }
};

SparseProduct::SparseProduct(const Csr& csr, int32_t sources, int64_t width, const float* x, float* out,
                             int algorithm) {
  constexpr std::array kByNumber{CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3};
  const DeviceArray<float> ones(csr.edges, Device::cuda);
  run(Device::cuda, Map<float>{Formula::copy, flat(csr.edges), {ones.data()}, {.constant = 1}});
  plan_ = std::make_shared<Plan>(Plan{ones, sparse_matrix(csr, sources, ones.data()),
                                      dense_matrix(sources, width, x), dense_matrix(csr.rows, width, out),
                                      kByNumber.at(algorithm - 1)});
  size_t bytes = 0;
  plan_->call(TAILGRAD_FIND(library(), cusparseSpMM_bufferSize), &bytes);
  plan_->workspace = tailgrad::allocate(Device::cuda, bytes);
  plan_->call(TAILGRAD_FIND(library(), cusparseSpMM_preprocess), plan_->workspace.get());
}

void SparseProduct::operator()() const {
  static const auto product = TAILGRAD_FIND(library(), cusparseSpMM);
  plan_->call(product, plan_->workspace.get());
}

}  // namespace tailgrad::cuda
