#include "kernels/cuda/runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "kernels/cuda/driver.h"

namespace tailgrad::cuda {
namespace {

constexpr int kOldestMajorVersion = 8;

int chosen_card = 0;

cudaDeviceProp properties() {
  cudaDeviceProp found{};
  check(cudaGetDeviceProperties(&found, chosen_card), "describe itself");
  return found;
}

cudaEvent_t make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "make an event");
  return event;
}

std::byte* pinned_bytes(size_t bytes) {
  void* block = nullptr;
  check(cudaMallocHost(&block, bytes), "pin host memory");
  return static_cast<std::byte*>(block);
}

void queue_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "copy memory");
}

// Only a copy from pinned memory leaves the host free. The host fills one half while the GPU reads the other,
// and waits only if it gets a whole half ahead.
class UploadRing {
 public:
  void upload(std::byte* to, const std::byte* from, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      if (used_ == kHalf) turn();
      const size_t piece = std::min(bytes - done, kHalf - used_);
      std::byte* staged = memory_ + half_ * kHalf + used_;
      std::memcpy(staged, from + done, piece);
      queue_copy(to + done, staged, piece, cudaMemcpyHostToDevice);
      used_ += (piece + kAlignment - 1) / kAlignment * kAlignment;
      done += piece;
    }
  }

 private:
  static constexpr size_t kHalf = size_t{4} << 20;
  static constexpr size_t kAlignment = 64;

  void turn() {
    check(cudaEventRecord(read_[half_], stream()), "record an event");
    half_ = 1 - half_;
    check(cudaEventSynchronize(read_[half_]), "finish its work");
    used_ = 0;
  }

  std::byte* memory_ = pinned_bytes(2 * kHalf);
  std::array<cudaEvent_t, 2> read_{make_event(cudaEventDisableTiming), make_event(cudaEventDisableTiming)};
  size_t half_ = 0;
  size_t used_ = 0;
};

// The memory that the step being recorded has used, or null.
std::vector<Buffer>* recorded_buffers = nullptr;

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  fail("the GPU failed to {}: {}", action, cudaGetErrorString(status));
}

cudaStream_t stream() {
  static auto* const only = [] {
    if (const auto reason = unavailable_reason()) fail("no usable GPU: {}", *reason);
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "start");
    return made;
  }();
  return only;
}

void* find_function(const char* library, const char* name) {
  void* loaded = dlopen(library, RTLD_LAZY);
  void* function = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (function == nullptr) fail("no usable GPU: {}", dlerror());
  return function;
}

std::optional<std::string> unavailable_reason() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("there is no NVIDIA driver, or it is too old for CUDA {}", CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess) return cudaGetErrorString(status);
  if (const cudaDeviceProp card = properties(); card.major < kOldestMajorVersion) {
    return fmt::format("the {} has compute capability {}.{}, and {}.0 is needed", card.name, card.major,
                       card.minor, kOldestMajorVersion);
  }
  return std::nullopt;
}

void choose_card(int number) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return;
  chosen_card = number % count;
  check(cudaSetDevice(chosen_card), "start");
}

std::string device_name() {
  stream();
  return properties().name;
}

void synchronize() {
  require(recorded_buffers == nullptr, "a step that is recorded for replay cannot wait for the GPU");
  check(cudaStreamSynchronize(stream()), "finish its work");
}

double elapsed_ms(FunctionRef<void()> work) {
  auto* const queue = stream();
  static const std::array events{make_event(cudaEventDefault), make_event(cudaEventDefault)};
  check(cudaEventRecord(events[0], queue), "record an event");
  work();
  check(cudaEventRecord(events[1], queue), "record an event");
  synchronize();
  float elapsed = 0;
  check(cudaEventElapsedTime(&elapsed, events[0], events[1]), "read its clock");
  return elapsed;
}

struct Replay::Recording {
  std::vector<Buffer> buffers;
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> graph{nullptr, cudaGraphExecDestroy};
};

Replay::Replay(FunctionRef<void()> step) : recording_(std::make_shared<Recording>()) {
  synchronize();
  // The relaxed mode lets the pool grow meanwhile.
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed), "start recording");
  recorded_buffers = &recording_->buffers;
  std::exception_ptr failure;
  try {
    step();
  } catch (...) {
    failure = std::current_exception();
  }
  recorded_buffers = nullptr;
  cudaGraph_t recorded = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream(), &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  check(status, "record a step");
  if (failure) std::rethrow_exception(failure);
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, recorded, 0), "prepare a recorded step");
  recording_->graph.reset(runnable);
}

void Replay::operator()() const {
  check(cudaGraphLaunch(recording_->graph.get(), stream()), "replay a step");
}

void* allocate(size_t bytes) {
  stream();
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocate memory");
  return block;
}

// Destructors call this. A failure here is a broken context, which the next checked call reports.
void release(void* block) noexcept { cudaFree(block); }

void keep_for_replay(const Buffer& buffer) {
  if (recorded_buffers != nullptr) recorded_buffers->push_back(buffer);
}

void fill_bytes(void* to, int value, size_t bytes) {
  check(cudaMemsetAsync(to, value, bytes, stream()), "fill memory");
}

void upload(void* to, const void* from, size_t bytes) {
  if (recorded_buffers != nullptr) {
    // Each replay copies these values again, so they cannot stay in the ring.
    const Buffer& kept = recorded_buffers->emplace_back(pinned_bytes(bytes), [](std::byte* block) {
      cudaStreamSynchronize(stream());
      cudaFreeHost(block);
    });
    std::memcpy(kept.get(), from, bytes);
    return queue_copy(to, kept.get(), bytes, cudaMemcpyHostToDevice);
  }
  static UploadRing ring;
  ring.upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
}

void download(void* to, const void* from, size_t bytes) {
  synchronize();
  queue_copy(to, from, bytes, cudaMemcpyDeviceToHost);
  synchronize();
}

void copy(void* to, const void* from, size_t bytes) { queue_copy(to, from, bytes, cudaMemcpyDeviceToDevice); }

}  // namespace tailgrad::cuda
