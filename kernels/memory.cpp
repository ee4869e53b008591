#include "kernels/memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/pages.h"
#include "base/threads.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad {
namespace {

std::atomic<bool> checked = false;

// Four sizes for each power of two, so that batches of similar sizes reuse each other's blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

std::align_val_t alignment_for(size_t size) { return std::align_val_t{size >= kHugePage ? kHugePage : 64}; }

void* allocate_on_host(size_t size) {
  void* block = ::operator new(size, alignment_for(size), std::nothrow);
  if (block != nullptr) prefer_huge_pages(block, size);
  return block;
}

// Idle blocks, by size. Each thread has its own, so that it waits for no other and gets blocks from its own
// cache.
class alignas(64) Shelf {
 public:
  using Blocks = std::unordered_map<size_t, std::vector<std::byte*>>;

  // Null if there is none.
  std::byte* take(size_t size) {
    const std::lock_guard lock(mutex_);
    std::vector<std::byte*>& blocks = blocks_[size];
    if (blocks.empty()) return nullptr;
    std::byte* block = blocks.back();
    blocks.pop_back();
    return block;
  }

  void put(size_t size, std::byte* block) {
    const std::lock_guard lock(mutex_);
    blocks_[size].push_back(block);
  }

  Blocks take_all() {
    const std::lock_guard lock(mutex_);
    return std::exchange(blocks_, {});
  }

 private:
  std::mutex mutex_;
  Blocks blocks_;
};

class Pool {
 public:
  explicit Pool(Device device) : device_(device) {}

  Buffer take(size_t bytes) {
    const bool exact = checked_memory();
    const size_t size = exact ? std::max<size_t>(bytes, 1) : size_class(bytes);
    Shelf& shelf = shelves_[thread_number() % shelves_.size()];
    std::byte* reused = exact ? nullptr : shelf.take(size);
    return {reused != nullptr ? reused : new_block(size, exact),
            [this, &shelf, size, exact](std::byte* block) {
              if (!exact) return shelf.put(size, block);
              const std::lock_guard lock(mutex_);
              release(block, size);
            }};
  }

  MemoryUse use() {
    const std::lock_guard lock(mutex_);
    return use_;
  }

 private:
  std::byte* new_block(size_t size, bool exact) {
    const std::lock_guard lock(mutex_);
    std::byte* block = request(size);
    if (block == nullptr) {
      release_idle();
      block = request(size);
    }
    require(block != nullptr, "out of {} memory: {} MB more were needed with {} MB in use",
            device_ == Device::cuda ? "GPU" : "main", (size >> 20) + 1, use_.bytes >> 20);
    use_.bytes += size;
    ++use_.allocations;
    if (exact) poison(block, size);
    return block;
  }

  std::byte* request(size_t size) const {
    return static_cast<std::byte*>(device_ == Device::cuda ? cuda::allocate(size) : allocate_on_host(size));
  }

  void release(std::byte* block, size_t size) {
    use_.bytes -= size;
    if (device_ == Device::cuda) {
      cuda::release(block);
    } else {
      ::operator delete(block, alignment_for(size));
    }
  }

  void release_idle() {
    for (Shelf& shelf : shelves_) {
      for (const auto& [size, blocks] : shelf.take_all()) {
        for (std::byte* block : blocks) release(block, size);
      }
    }
  }

  // All bits set is a NaN in both precisions, and -1 as an index.
  void poison(std::byte* block, size_t size) const {
    if (device_ == Device::cuda) {
      cuda::fill_bytes(block, 0xff, size);
    } else {
      std::memset(block, 0xff, size);
    }
  }

  Device device_;
  std::array<Shelf, 64> shelves_;
  std::mutex mutex_;  // Guards use_.
  MemoryUse use_;
};

Pool& pool(Device device) {
  // Never destroyed: static and thread-local buffers may be given back at any point during exit.
  static auto* const pools = new std::array<Pool, 2>{Pool(Device::cpu), Pool(Device::cuda)};
  return (*pools)[static_cast<size_t>(device)];
}

}  // namespace

Buffer allocate(Device device, size_t bytes) {
  Buffer buffer = pool(device).take(bytes);
  if (device == Device::cuda) cuda::keep_for_replay(buffer);
  return buffer;
}

void set_checked_memory(bool value) { checked = value; }
bool checked_memory() { return checked.load(std::memory_order_relaxed); }

MemoryUse memory_use(Device device) { return pool(device).use(); }

void copy_bytes(Device to_device, void* to, Device from_device, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (to_device == Device::cpu && from_device == Device::cpu) {
    std::memcpy(to, from, bytes);
  } else if (to_device == Device::cpu) {
    cuda::download(to, from, bytes);
  } else if (from_device == Device::cpu) {
    cuda::upload(to, from, bytes);
  } else {
    cuda::copy(to, from, bytes);
  }
}

}  // namespace tailgrad
