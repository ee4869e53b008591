#include "tests/cuda/harness/fibers.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstdlib>
#include <span>
#include <vector>

namespace tailgrad::fibers {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kMostSharedBytes = 99 << 10;  // the least that any supported card has
constexpr size_t kStackBytes = 128 << 10;

enum class State : uint8_t { ready, at_exchange, at_barrier, done };

struct Thread {
  fiber own, scheduler;
  State state = State::done;
  std::source_location where;
  unsigned mask = 0, source = 0;
  uint64_t value = 0;
  Exchanged result{};
};

[[noreturn]] void fault(const Thread& thread, std::string_view what) {
  fmt::print(stderr, "{}:{}: {}\n", thread.where.file_name(), thread.where.line(), what);
  std::abort();
}

bool same_place(const Thread& a, const Thread& b) {
  return a.state == b.state && a.where.line() == b.where.line() && a.where.file_name() == b.where.file_name();
}

class Machine {
 public:
  Order order = Order::rising;
  std::vector<std::byte> shared;

  void run_block(unsigned count, FunctionRef<void()> body) {
    body_ = &body;
    const std::span block = std::span(threads_).first(count);
    for (Thread& thread : block) thread.state = State::ready;
    do {
      for (unsigned i = 0; i < count / kWarp; ++i) run_warp(in_order(i, count / kWarp) * kWarp);
    } while (pass_barrier(block));
  }

  Thread& running() { return threads_[position.thread.x]; }

  Exchanged wait(State state) {
    Thread& thread = running();
    thread.state = state;
    thread.scheduler = std::move(thread.scheduler).resume();
    return thread.result;
  }

  unsigned in_order(unsigned i, unsigned count) const { return order == Order::rising ? i : count - 1 - i; }

 private:
  // A fiber is made once and runs one thread after another.
  void resume(unsigned number) {
    position.thread.x = number;
    Thread& thread = threads_[number];
    if (!thread.own) {
      thread.own = fiber(std::allocator_arg, boost::context::fixedsize_stack(kStackBytes),
                         [this](fiber&& scheduler) -> fiber {
                           running().scheduler = std::move(scheduler);
                           for (;;) {
                             (*body_)();
                             wait(State::done);
                           }
                         });
    }
    thread.own = std::move(thread.own).resume();
  }

  void run_warp(unsigned first) {
    const std::span warp = std::span(threads_).subspan(first, kWarp);
    for (bool moved = true; moved;) {
      for (unsigned i = 0; i < kWarp; ++i) {
        if (warp[in_order(i, kWarp)].state == State::ready) resume(first + in_order(i, kWarp));
      }
      moved = false;
      for (const Thread& lane : warp)
        moved |= lane.state == State::at_exchange && complete_exchange(warp, lane);
    }
    for (const Thread& lane : warp) {
      if (lane.state == State::at_exchange)
        fault(lane, "the mask names a lane that never arrives with that mask");
    }
  }

  static bool complete_exchange(std::span<Thread> warp, const Thread& first) {
    const unsigned mask = first.mask;
    unsigned votes = 0;
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      if (!same_place(warp[lane], first) || warp[lane].mask != mask) return false;
      votes |= (warp[lane].value != 0 ? 1U : 0U) << lane;
    }
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      warp[lane].result = {warp[warp[lane].source].value, votes};
      warp[lane].state = State::ready;
    }
    return true;
  }

  // Returns false when the block is done.
  static bool pass_barrier(std::span<Thread> block) {
    const auto waiting = std::ranges::find(block, State::at_barrier, &Thread::state);
    if (waiting == block.end()) return false;
    unsigned votes = 0;
    for (const Thread& thread : block) {
      if (!same_place(thread, *waiting)) fault(*waiting, "not all threads of the block reach this barrier");
      votes |= thread.value;
    }
    for (Thread& thread : block) {
      thread.result.votes = votes;
      thread.state = State::ready;
    }
    return true;
  }

  std::vector<Thread> threads_{kMostThreads};
  const FunctionRef<void()>* body_ = nullptr;
};

// Never destroyed: that would unwind the fibers with an exception, which ASan cannot follow across stacks.
Machine& machine() {
  static auto* const only = new Machine;
  return *only;
}

}  // namespace

void set_order(Order order) { machine().order = order; }

void run_grid(int64_t blocks, int threads, size_t shared_bytes, FunctionRef<void()> thread) {
  if (threads <= 0 || threads > kMostThreads || threads % kWarp != 0 || shared_bytes > kMostSharedBytes) {
    fault({}, fmt::format("no card runs {} threads with {} shared bytes", threads, shared_bytes));
  }
  position.blocks.x = blocks;
  position.threads.x = threads;
  for (unsigned i = 0; i < blocks; ++i) {
    position.block.x = machine().in_order(i, blocks);
    machine().shared = std::vector(shared_bytes, std::byte{0xff});
    machine().run_block(threads, thread);
  }
}

void* shared_memory() { return machine().shared.data(); }

bool block_barrier(bool vote, std::source_location where) {
  Thread& thread = machine().running();
  thread.where = where;
  thread.value = vote ? 1 : 0;
  return machine().wait(State::at_barrier).votes != 0;
}

Exchanged exchange(unsigned mask, uint64_t value, unsigned source, std::source_location where) {
  Thread& thread = machine().running();
  thread.where = where;
  thread.mask = mask;
  thread.value = value;
  thread.source = source;
  if ((mask >> position.thread.x % kWarp & 1) == 0) fault(thread, "the mask leaves out the calling lane");
  if (source >= kWarp || (mask >> source & 1) == 0)
    fault(thread, "the mask leaves out the lane that is read");
  return machine().wait(State::at_exchange);
}

}  // namespace tailgrad::fibers
