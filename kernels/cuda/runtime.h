#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "base/function_ref.h"
#include "kernels/memory.h"

// The GPU as host code sees it, free of CUDA's headers. All work is queued on one stream, from one thread.
// Everything but the first two throws if there is no usable GPU.
namespace tailgrad::cuda {

std::optional<std::string> unavailable_reason();
// Takes the GPU of this number, counting round those that there are, if any. It must come before all else.
void choose_card(int number);
std::string device_name();
void synchronize();

// The GPU's time for what `work` queues, between two events.
double elapsed_ms(FunctionRef<void()> work);

// Records what `step` queues as a CUDA graph, without running it. Calling the result runs it, on the same
// memory: tensors and tapes made outside `step` must outlive it. A step that reads anything back is an error.
class Replay {
 public:
  explicit Replay(FunctionRef<void()> step);
  void operator()() const;

 private:
  struct Recording;
  std::shared_ptr<Recording> recording_;
};

// For kernels/memory.cpp.
void* allocate(size_t bytes);  // null when the card is full
void release(void* block) noexcept;
void keep_for_replay(const Buffer& buffer);
void fill_bytes(void* to, int value, size_t bytes);
void upload(void* to, const void* from, size_t bytes);
void download(void* to, const void* from, size_t bytes);
void copy(void* to, const void* from, size_t bytes);

}  // namespace tailgrad::cuda
