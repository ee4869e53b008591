#pragma once

#include <cstddef>
#include <vector>

#include "kernels/memory.h"

namespace tailgrad {

// Hands out memory by moving a pointer, and takes it back all at once. It keeps its chunks, so a pass that
// repeats the last one allocates nothing.
class Arena {
 public:
  struct Mark {
    size_t chunk = 0;
    size_t used = 0;
    size_t checked_blocks = 0;
  };

  explicit Arena(Device device) : device_(device) {}

  void* take(size_t bytes);
  Mark mark() const { return {chunk_, used_, checked_blocks_.size()}; }
  void rewind(Mark mark);

 private:
  struct Chunk {
    Buffer buffer;
    size_t size;
  };

  Device device_;
  std::vector<Chunk> chunks_;
  size_t chunk_ = 0;
  size_t used_ = 0;
  std::vector<Buffer> checked_blocks_;
};

// A kernel's working memory, from the calling thread's own arena until the end of the scope. On the GPU that
// is safe although the kernel has only been queued: whatever reuses the memory is queued behind it.
class Scratch {
 public:
  explicit Scratch(Device device);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { arena_.rewind(start_); }

  template <class T>
  T* take(size_t count) {
    return static_cast<T*>(arena_.take(count * sizeof(T)));
  }

 private:
  Arena& arena_;
  Arena::Mark start_;
};

}  // namespace tailgrad
