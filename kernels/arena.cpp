#include "kernels/arena.h"

#include <algorithm>
#include <array>

namespace tailgrad {
namespace {

constexpr size_t kFirstChunk = size_t{1} << 20;
constexpr size_t kLargestGrowth = size_t{256} << 20;

Arena& thread_arena(Device device) {
  thread_local std::array<Arena, 2> arenas{Arena(Device::cpu), Arena(Device::cuda)};
  return arenas[static_cast<size_t>(device)];
}

}  // namespace

void* Arena::take(size_t bytes) {
  if (checked_memory()) [[unlikely]] {
    return checked_blocks_.emplace_back(allocate(device_, bytes)).get();
  }
  const size_t alignment = device_ == Device::cuda ? 256 : 64;
  bytes = (std::max<size_t>(bytes, 1) + alignment - 1) & ~(alignment - 1);
  while (chunk_ < chunks_.size() && used_ + bytes > chunks_[chunk_].size) {
    ++chunk_;
    used_ = 0;
  }
  if (chunk_ == chunks_.size()) {
    const size_t growth = chunks_.empty() ? kFirstChunk : std::min(2 * chunks_.back().size, kLargestGrowth);
    const size_t size = std::max(bytes, growth);
    chunks_.push_back({allocate(device_, size), size});
  }
  void* block = chunks_[chunk_].buffer.get() + used_;
  used_ += bytes;
  return block;
}

void Arena::rewind(Mark mark) {
  chunk_ = mark.chunk;
  used_ = mark.used;
  checked_blocks_.resize(mark.checked_blocks);
}

Scratch::Scratch(Device device) : arena_(thread_arena(device)), start_(arena_.mark()) {}

}  // namespace tailgrad
