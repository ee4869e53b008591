// What a build without CUDA links in place of the rest of this folder: every way to the GPU is an error.

#include "base/error.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/schedule.h"
#include "kernels/cuda/sparse_product.h"
#include "kernels/topology.h"

namespace tailgrad {
namespace {

constexpr const char* kReason = "this tailgrad was built without CUDA";

[[noreturn]] void absent() { fail("no usable GPU: {}", kReason); }

}  // namespace

namespace cuda {

std::optional<std::string> unavailable_reason() { return kReason; }
void choose_card(int /*number*/) {}
std::string device_name() { absent(); }
void synchronize() { absent(); }
double elapsed_ms(FunctionRef<void()> /*work*/) { absent(); }
Replay::Replay(FunctionRef<void()> /*step*/) { absent(); }
void Replay::operator()() const { absent(); }
void* allocate(size_t /*bytes*/) { absent(); }
void release(void* /*block*/) noexcept {}
void keep_for_replay(const Buffer& /*buffer*/) { absent(); }
void fill_bytes(void* /*to*/, int /*value*/, size_t /*bytes*/) { absent(); }
void upload(void* /*to*/, const void* /*from*/, size_t /*bytes*/) { absent(); }
void download(void* /*to*/, const void* /*from*/, size_t /*bytes*/) { absent(); }
void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) { absent(); }
DeviceArray<RowTask> schedule_rows(const Csr& /*csr*/) { absent(); }
SparseProduct::SparseProduct(const Csr& /*csr*/, int32_t /*sources*/, int64_t /*width*/, const float* /*x*/,
                             float* /*out*/, int /*algorithm*/) {
  absent();
}
void SparseProduct::operator()() const { absent(); }

}  // namespace cuda

void BuildCsr::cuda() const { absent(); }
void Reindex::cuda() const { absent(); }
void ExpandRuns::cuda() const { absent(); }
void BatchCsr::cuda() const { absent(); }

}  // namespace tailgrad

#define TAILGRAD_ABSENT(Kernel)       \
  namespace tailgrad {                \
  template <class T>                  \
  void Kernel<T>::cuda() const {      \
    absent();                         \
  }                                   \
  TAILGRAD_INSTANTIATE(Kernel, cuda); \
  }

#include "absent_kernels.h"  // CMakeLists.txt writes it.
