#include "kernels/cpu/shares.h"

#include <algorithm>

#include "base/threads.h"
#include "kernels/arena.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tailgrad {
namespace {

// The least work that pays for waking a thread.
constexpr int64_t kShareCost = 1 << 16;

#ifdef __x86_64__
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
constexpr uint64_t kFlushBits = 1 << 24;  // FPCR's flush-to-zero
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// Leaves the caller's own arithmetic as it was.
class FlushDenormals {
 public:
  FlushDenormals() { set_float_mode(before_ | kFlushBits); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_float_mode(before_); }

 private:
  uint64_t before_ = float_mode();
};

template <class T>
void combine_into(const BlockSum<T>& sum, T* total, const T* other) {
  Map<T>{.formula = sum.combine, .extents = flat(sum.size), .out = {total}, .a = {total}, .b = {other}}.cpu();
}

template <class T>
void sum_in_pairs(const BlockSum<T>& sum, int64_t begin, int64_t end, T* total,
                  typename BlockSum<T>::Body body) {
  if (end - begin <= sum.block) {
    body(begin, end, total);
    return;
  }
  const int64_t middle = begin + divide_up(end - begin, sum.block) / 2 * sum.block;
  sum_in_pairs(sum, begin, middle, total, body);
  Scratch scratch(Device::cpu);
  T* other = scratch.take<T>(sum.size);
  sum_in_pairs(sum, middle, end, other, body);
  combine_into(sum, total, other);
}

}  // namespace

int share_count(int64_t count, int64_t cost) {
  return count * cost < 2 * kShareCost ? 1 : part_count(count, divide_up(kShareCost, cost));
}

void for_parts(int parts, FunctionRef<void(int)> body) {
  parallel_parts(parts, [&](int part) {
    const FlushDenormals flush;
    body(part);
  });
}

void for_shares(int64_t count, int64_t cost, RangeBody body) {
  const int parts = share_count(count, cost);
  if (parts > 1) {
    for_parts(parts, [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
  } else if (count > 0) {
    const FlushDenormals flush;
    body(0, count);
  }
}

void for_row_shares(const Csr& csr, int64_t cost, RangeBody body) {
  const int64_t items = int64_t{csr.rows} + csr.edges;
  const auto first_row_from = [&](int64_t item) -> int64_t {
    if (item == 0 || item == items) return item == 0 ? 0 : csr.rows;
    const auto is_before = [&](const int32_t& offset) { return (&offset - csr.offsets) + offset < item; };
    return std::partition_point(csr.offsets, csr.offsets + csr.rows, is_before) - csr.offsets;
  };
  for_shares(items, cost,
             [&](int64_t begin, int64_t end) { body(first_row_from(begin), first_row_from(end)); });
}

template <class T>
void BlockSum<T>::into(Output<T> out, Body body) const {
  const int parts = share_count(count, cost);
  Scratch scratch(Device::cpu);
  T** totals = scratch.take<T*>(parts);
  for (int part = 0; part < parts; ++part) {
    totals[part] = part == 0 && !out.accumulate ? out.data : scratch.take<T>(size);
  }
  for_parts(parts, [&](int part) {
    sum_in_pairs(*this, count * part / parts, count * (part + 1) / parts, totals[part], body);
  });
  for (int part = 1; part < parts; ++part) combine_into(*this, totals[0], totals[part]);
  if (out.accumulate) write_out(totals[0], size, out);
}

template struct BlockSum<float>;
template struct BlockSum<double>;

}  // namespace tailgrad
