#include "graph/readers/boundaries.h"

#include <algorithm>
#include <bit>

#define HWY_TARGET_INCLUDE "graph/readers/boundaries.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE uint64_t boundaries_in_block(const uint8_t* block, uint8_t separator) {
  const hn::ScalableTag<uint8_t> tag;
  uint64_t bits = 0;
#pragma GCC unroll 4
  for (size_t at = 0; at < 64; at += Lanes(tag)) {
    const auto bytes = LoadU(tag, block + at);
    const auto ends_line = Or(Eq(bytes, Set(tag, '\n')), Eq(bytes, Set(tag, '\r')));
    uint64_t found = 0;
    StoreMaskBits(tag, Or(ends_line, Eq(bytes, Set(tag, separator))), reinterpret_cast<uint8_t*>(&found));
    bits |= found << at;
  }
  return bits;
}

size_t list_boundaries(std::string_view text, char separator, uint16_t* offsets) {
  static_assert(std::endian::native == std::endian::little);
  uint16_t* next = offsets;
  for (size_t at = 0; at < text.size(); at += 64) {
    uint64_t bits = boundaries_in_block(reinterpret_cast<const uint8_t*>(text.data()) + at, separator);
    if (text.size() - at < 64) bits &= (uint64_t{1} << (text.size() - at)) - 1;
    // Writing too many costs less than a branch for each.
    uint16_t* written = next;
    next += std::popcount(bits);
    do {
#pragma GCC unroll 4
      for (int slot = 0; slot < 4; ++slot, bits &= bits - 1) *written++ = at + std::countr_zero(bits);
    } while (bits != 0);
  }
  return next - offsets;
}

size_t count_equal(std::string_view text, char wanted) {
  const hn::ScalableTag<uint8_t> tag;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t count = 0;
  size_t at = 0;
  for (; at + Lanes(tag) <= text.size(); at += Lanes(tag))
    count += CountTrue(tag, Eq(LoadU(tag, bytes + at), Set(tag, wanted)));
  return count + std::ranges::count(text.substr(at), wanted);
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tailgrad {

HWY_EXPORT(list_boundaries);
HWY_EXPORT(count_equal);

size_t count_byte(std::string_view text, char wanted) {
  return HWY_DYNAMIC_DISPATCH(count_equal)(text, wanted);
}

size_t find_boundaries(std::string_view text, char separator, uint16_t* offsets) {
  return HWY_DYNAMIC_DISPATCH(list_boundaries)(text, separator, offsets);
}

}  // namespace tailgrad
#endif
