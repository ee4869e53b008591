// What the machine can do at best, and what the tape costs when the ops do next to nothing.

#include "base/threads.h"
#include "bench/work.h"

namespace tailgrad::bench {
namespace {

// Main memory's bandwidth: the arrays are far larger than the caches.
void prepare_copy(Work& work) {
  const Device device = work.device;
  const Shape shape{device == Device::cuda ? 1 << 28 : 1 << 26};
  work.pass = [=, from = Tensor::full(shape, 1, {.device = device}),
               to = Tensor::zeros(shape, {.device = device})] {
    float* out = to.mutable_data<float>();
    parallel_for(shape.size(), device == Device::cuda ? shape.size() : 1, [&](int64_t begin, int64_t end) {
      copy_bytes(device, out + begin, device, from.data<float>() + begin, (end - begin) * sizeof(float));
    });
  };
  work.bytes = static_cast<double>(2 * sizeof(float) * shape.size());
  work.formulas = "bytes read and written";
}

// A float32 product whose shape suits the device.
void prepare_product(Work& work) {
  const int64_t side = work.device == Device::cuda ? 4096 : 256;
  const int64_t rows = work.device == Device::cuda ? side : int64_t{1536} * thread_count();
  work.pass = [a = work.constant("a", {rows, side}), b = work.constant("b", {side, side})] { matmul(a, b); };
  work.flops = static_cast<double>(2 * rows * side * side);
  work.formulas = "2 m n k FLOP";
}

// A thousand ops, so that a pass's microseconds are an op's nanoseconds.
void prepare_tape(Work& work) {
  work.differentiate([x = work.variable("x", {8})] {
    Tensor y = x;
    for (int i = 0; i < 500; ++i) y = y * x + x;
    return y;
  });
  work.formulas = "1000 ops on 8 values";
}

const Row kCopy("copy", prepare_copy, {.sparse = true});
const Row kProduct("product", prepare_product, {.sparse = true});
const Row kTape("tape", prepare_tape, {.only_on = Device::cpu, .has_halves = true});

}  // namespace
}  // namespace tailgrad::bench
