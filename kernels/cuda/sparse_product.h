#pragma once

#include <memory>

#include "kernels/views.h"

namespace tailgrad::cuda {

// Message passing by cuSPARSE: out [csr.rows, width] sums rows of x [sources, width]. Descriptors, analysis
// and workspace are made once. The graph must have edges, and must outlive this.
class SparseProduct {
 public:
  // cuSPARSE's three algorithms for CSR, numbered from 1 as in its manual.
  static constexpr int kAlgorithms = 3;

  SparseProduct(const Csr& csr, int32_t sources, int64_t width, const float* x, float* out, int algorithm);
  void operator()() const;

 private:
  struct Plan;
  std::shared_ptr<Plan> plan_;
};

}  // namespace tailgrad::cuda
