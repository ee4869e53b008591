#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernels/device.h"

namespace tailgrad {

// Uninitialised memory, aligned to 64 bytes or more, that goes back to its device's pool with its last owner.
using Buffer = std::shared_ptr<std::byte>;
Buffer allocate(Device device, size_t bytes);

// For tests. Pools and arenas then get each request from the system at its exact size and filled with NaN, so
// that sanitizers see overruns and a read of unwritten memory spoils the result.
void set_checked_memory(bool checked);
bool checked_memory();

struct MemoryUse {
  size_t bytes = 0;        // held by the pool, in use or not
  size_t allocations = 0;  // requests that ever went to the system
};
MemoryUse memory_use(Device device);

// A copy to the GPU returns at once, and the source may be reused. A copy from it waits for all queued work.
void copy_bytes(Device to_device, void* to, Device from_device, const void* from, size_t bytes);

// A typed Buffer that knows its length. Copies share the elements.
template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  DeviceArray(size_t size, Device device)
      : buffer_(allocate(device, size * sizeof(T))), size_(size), device_(device) {}
  DeviceArray(std::span<const T> values, Device device) : DeviceArray(values.size(), device) {
    copy_bytes(device, data(), Device::cpu, values.data(), values.size_bytes());
  }

  T* data() const { return reinterpret_cast<T*>(buffer_.get()); }
  size_t size() const { return size_; }
  Device device() const { return device_; }

  std::vector<T> to_vector() const {
    std::vector<T> values(size_);
    copy_bytes(Device::cpu, values.data(), device_, data(), size_ * sizeof(T));
    return values;
  }

 private:
  Buffer buffer_;
  size_t size_ = 0;
  Device device_ = Device::cpu;
};

}  // namespace tailgrad
