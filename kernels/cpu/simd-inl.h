// Vectors over rows of any width. Like every -inl.h file, this is compiled once for each Highway target.

#if defined(TAILGRAD_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_SIMD_INL_H
#undef TAILGRAD_CPU_SIMD_INL_H
#else
#define TAILGRAD_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "kernels/arena.h"
#include "kernels/cpu/shares.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A loop's body must be inlined, or its vectors would pass through memory.
#define TAILGRAD_INLINE __attribute__((always_inline))
#define TAILGRAD_UNROLL _Pragma("GCC unroll 16")

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> vector, T* to) {
  StoreU(vector, Tag<T>(), to);
}

template <class V>
HWY_INLINE auto sum_of_lanes(V vector) {
  return GetLane(SumOfLanes(hn::DFromV<V>(), vector));
}

constexpr int64_t kCacheLine = 64;

// For fetching ahead: `at` may lie outside the array, since nothing is read.
template <class T>
HWY_INLINE const T* address_of(const T* values, int64_t at) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array
  return reinterpret_cast<const T*>(reinterpret_cast<uintptr_t>(values) + at * sizeof(T));
}

// Asks for a cache line that will soon be needed.
template <class T>
HWY_INLINE void fetch(const T* values, int64_t at) {
  __builtin_prefetch(address_of(values, at), 0, 2);
}

// A piece of a row is Whole, Partial or a Strip. They have the same members, so that a loop's body is written
// once and never touches memory past the row's end.
template <class D>
struct Whole {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  static constexpr int64_t count = MaxLanes(D());

  HWY_INLINE V splat(T value) const { return Set(D(), value); }
  HWY_INLINE V load(const T* from) const { return LoadU(D(), from); }
  HWY_INLINE void store(V vector, T* to) const { StoreU(vector, D(), to); }
  HWY_INLINE void fetch(const T* values, int64_t at) const { HWY_NAMESPACE::fetch(values, at); }
  // `vector`, with `other` in the lanes past the row's end.
  HWY_INLINE V padded(V vector, T /*other*/ = 0) const { return vector; }
  // The piece whose vector number i is vector_at(i).
  template <class Maker>
  HWY_INLINE V make(const Maker& vector_at) const {
    return vector_at(0);
  }
};

// Stores the first `count` lanes in halves, quarters and so on. AVX2's masked store is several times slower
// on AMD's processors.
template <class D>
HWY_INLINE void store_first(D d, hn::Vec<D> vector, int64_t count, hn::TFromD<D>* to) {
  constexpr int64_t kHalf = MaxLanes(D()) / 2;
  if constexpr (kHalf == 0) {
    if (count > 0) StoreU(vector, d, to);
  } else {
    const hn::Half<D> half;
    auto rest = LowerHalf(half, vector);
    if (count >= kHalf) {
      StoreU(rest, half, to);
      if (count == kHalf) return;
      rest = UpperHalf(half, vector);
      to += kHalf;
      count -= kHalf;
    }
    store_first(half, rest, count, to);
  }
}

// The first `count` lanes, of which there is at least one. It loads zeros into the others.
template <class D>
struct Partial : Whole<D> {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE explicit Partial(int64_t lanes) : mask(FirstN(D(), lanes)), count(lanes) {}

  HWY_INLINE V padded(V vector, T other = 0) const { return IfThenElse(mask, vector, Set(D(), other)); }

  HWY_INLINE V load(const T* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    show_to_sanitizer(from);
    return MaskedLoad(mask, D(), from);
#else
    V vector = Zero(D());
    TAILGRAD_UNROLL
    for (int lane = 0; lane < Whole<D>::count; ++lane) {
      if (lane < count) vector = InsertLane(vector, lane, from[lane]);
    }
    return vector;
#endif
  }

  HWY_INLINE void store(V vector, T* to) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    show_to_sanitizer(to);
    BlendedStore(vector, mask, D(), to);
#else
    if (count == Whole<D>::count) return StoreU(vector, D(), to);
    store_first(D(), vector, count, to);
#endif
  }

  // AddressSanitizer does not see masked instructions.
  HWY_INLINE void show_to_sanitizer([[maybe_unused]] const volatile T* values) const {
#if HWY_IS_ASAN
    [[maybe_unused]] const T ends[] = {values[0], values[count - 1]};
#endif
  }

  hn::Mask<D> mask;
  int64_t count;
};

template <class T, int kCount>
struct Vectors {
  template <class Maker>
  HWY_INLINE static Vectors make(const Maker& vector_at) {
    Vectors result;
    TAILGRAD_UNROLL
    for (int i = 0; i < kCount; ++i) result.at[i] = vector_at(i);
    return result;
  }
  HWY_INLINE Vectors operator+(const Vectors& other) const {
    return make([&](int i) TAILGRAD_INLINE { return at[i] + other.at[i]; });
  }
  HWY_INLINE Vectors operator*(const Vectors& other) const {
    return make([&](int i) TAILGRAD_INLINE { return at[i] * other.at[i]; });
  }
  HWY_INLINE Vectors operator/(const Vectors& other) const {
    return make([&](int i) TAILGRAD_INLINE { return at[i] / other.at[i]; });
  }

  Vector<T> at[kCount];
};

template <class T, int kCount>
HWY_INLINE Vectors<T, kCount> MulAdd(const Vectors<T, kCount>& a, const Vectors<T, kCount>& b,
                                     const Vectors<T, kCount>& c) {
  return a.make([&](int i) TAILGRAD_INLINE { return MulAdd(a.at[i], b.at[i], c.at[i]); });
}

// Several whole vectors side by side, for sums that should not wait for each other.
template <class T, int kCount>
struct Strip {
  using V = Vectors<T, kCount>;

  HWY_INLINE V splat(T value) const {
    return make([&](int) TAILGRAD_INLINE { return Set(Tag<T>(), value); });
  }
  HWY_INLINE V load(const T* from) const {
    return make([&](int i) TAILGRAD_INLINE { return LoadU(Tag<T>(), from + i * kLanes<T>); });
  }
  HWY_INLINE void store(const V& vectors, T* to) const {
    TAILGRAD_UNROLL
    for (int i = 0; i < kCount; ++i) StoreU(vectors.at[i], Tag<T>(), to + i * kLanes<T>);
  }
  HWY_INLINE void fetch(const T* values, int64_t at) const {
    TAILGRAD_UNROLL
    for (int64_t i = 0; i < kCount * kLanes<T>; i += kCacheLine / sizeof(T))
      HWY_NAMESPACE::fetch(values, at + i);
  }
  template <class Maker>
  HWY_INLINE V make(const Maker& vector_at) const {
    return V::make(vector_at);
  }
};

// A row of kCount to 2 * kCount values, as two vectors that overlap. This needs no mask, whose stores are
// slow and hold up the next row's load.
template <class T, int kCount>
struct Ends {
  using D = hn::CappedTag<T, kCount>;
  struct V {
    HWY_INLINE V operator+(const V& other) const { return {first + other.first, last + other.last}; }
    hn::Vec<D> first, last;
  };

  HWY_INLINE V splat(T value) const { return {Set(D(), value), Set(D(), value)}; }
  HWY_INLINE V load(const T* from) const { return {LoadU(D(), from), LoadU(D(), from + gap)}; }
  HWY_INLINE void store(const V& ends, T* to) const {
    StoreU(ends.first, D(), to);
    StoreU(ends.last, D(), to + gap);
  }

  int64_t gap;
};

template <class T>
constexpr bool is_short_row(int64_t width) {
  return width > 0 && width < 2 * kLanes<T> && width != kLanes<T>;
}

// Calls body(piece) with the Ends of a short row.
template <class T, int kCount = kLanes<T>, class Body>
HWY_INLINE void with_ends(int64_t width, const Body& body) {
  if constexpr (kCount > 1) {
    if (width < kCount) return with_ends<T, kCount / 2>(width, body);
  }
  body(Ends<T, kCount>{width - kCount});
}

// Stores or adds a piece at out.data[at].
template <class Piece, class V, class T>
HWY_INLINE void put(const Piece& piece, const V& value, Output<T> out, int64_t at) {
  piece.store(out.accumulate ? value + piece.load(out.data + at) : value, out.data + at);
}

// Calls body(column, piece) for each vector of the columns [begin, end).
template <class T, class D = Tag<T>, class Body>
HWY_INLINE void for_vectors(int64_t begin, int64_t end, const Body& body) {
  constexpr int64_t kStep = MaxLanes(D());
  for (; begin + kStep <= end; begin += kStep) body(begin, Whole<D>());
  if (begin < end) body(begin, Partial<D>(end - begin));
}

// The same with strips, as far as they fit.
template <class T, class Body>
HWY_INLINE void for_strips(int64_t width, const Body& body) {
  int64_t column = 0;
  if constexpr (sizeof(Vector<T>) == 32) {  // to cover 256 bytes at once, as four of AVX-512's do
    for (; column + 8 * kLanes<T> <= width; column += 8 * kLanes<T>) body(column, Strip<T, 8>());
  }
  for (; column + 4 * kLanes<T> <= width; column += 4 * kLanes<T>) body(column, Strip<T, 4>());
  if (column == width) return;
  if (column + 2 * kLanes<T> <= width) {
    body(column, Strip<T, 2>());
    column += 2 * kLanes<T>;
  }
  for_vectors<T>(column, width, body);
}

template <class Run>
HWY_NOINLINE auto sum_halves(int64_t begin, int64_t end, int64_t longest, Run run) -> decltype(run(0, 0)) {
  if (end - begin <= longest) return run(begin, end);
  const int64_t middle = begin + divide_up(end - begin, longest) / 2 * longest;
  return sum_halves(begin, middle, longest, run) + sum_halves(middle, end, longest, run);
}

// The sum of a range's terms, where sum = add_term(sum, i) adds one.
template <class Piece, class AddTerm>
HWY_INLINE auto sum_terms(const Piece& piece, int64_t begin, int64_t end, const AddTerm& add_term) {
  const auto run = [=](int64_t from, int64_t to) TAILGRAD_INLINE {
    auto sum = piece.splat(0);
    for (int64_t i = from; i < to; ++i) sum = add_term(sum, i);
    return sum;
  };
  if (end - begin > kLongestRun) [[unlikely]] {
    return sum_halves(begin, end, kLongestRun, run);
  }
  return run(begin, end);
}

// The sum of term(column, piece) over a row's vectors, lane by lane.
template <class T, class Term>
HWY_INLINE Vector<T> sum_vectors(int64_t width, const Term& term) {
  const auto run = [=](int64_t from, int64_t to) TAILGRAD_INLINE {
    Vector<T> sum = splat<T>(0);
    for_vectors<T>(from, to,
                   [&](int64_t i, auto piece) TAILGRAD_INLINE { sum += piece.padded(term(i, piece)); });
    return sum;
  };
  if (width > kLongestRun * kLanes<T>) [[unlikely]] {
    return sum_halves(0, width, kLongestRun * kLanes<T>, run);
  }
  return run(0, width);
}

template <class T>
HWY_INLINE Vector<T> dot_lanes(const T* a, const T* b, int64_t width) {
  return sum_vectors<T>(
      width, [=](int64_t i, auto piece) TAILGRAD_INLINE { return piece.load(a + i) * piece.load(b + i); });
}

// Shuffles are cheap only within blocks of 128 bits.
template <class T>
using Block = hn::Full128<T>;
template <class T>
constexpr int kBlockLanes = 16 / sizeof(T);

template <class D>
HWY_INLINE auto sum_of_blocks(D /*d*/, hn::Vec<D> vector) {
  if constexpr (MaxLanes(D()) == kBlockLanes<hn::TFromD<D>>) {
    return vector;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, LowerHalf(half, vector) + UpperHalf(half, vector));
  }
}

// The sums of the lanes of kBlockLanes vectors that lie one after another.
template <class T>
HWY_INLINE auto sums_of_vectors(const T* values) {
  const Tag<T> d;
  const auto at = [=](int i) TAILGRAD_INLINE { return load(values + i * kLanes<T>); };
  const auto fold = [=](auto a, auto b)
                        TAILGRAD_INLINE { return InterleaveLower(d, a, b) + InterleaveUpper(d, a, b); };
  if constexpr (kBlockLanes<T> == 2) {
    return sum_of_blocks(d, fold(at(0), at(1)));
  } else {
    return sum_of_blocks(d, fold(fold(at(0), at(2)), fold(at(1), at(3))));
  }
}

// Replaces the first `count` values by the sums of `count` consecutive groups, whose size is a power of two.
// Many sums share each shuffle. `values` needs room for a multiple of four groups, and two more vectors.
template <class T>
HWY_INLINE void sum_groups(T* values, int64_t count, int64_t group) {
  const Tag<T> d;
  if (group == kLanes<T>) {
    for (int64_t i = 0; i < count; i += kBlockLanes<T>) {
      StoreU(sums_of_vectors(values + i * kLanes<T>), Block<T>(), values + i);
    }
    return;
  }
  for (group /= 2; group > 0; group /= 2) {
    for (int64_t i = 0; i < count * group; i += kLanes<T>) {
      const Vector<T> low = load(values + 2 * i);
      const Vector<T> high = load(values + 2 * i + kLanes<T>);
      store(ConcatEven(d, high, low) + ConcatOdd(d, high, low), values + i);
    }
  }
}

// out[i] gets the sum of the lanes of lanes_at(i), over `divisor`, for each i in [begin, end).
template <class T, class LanesAt>
HWY_INLINE void put_sums(int64_t begin, int64_t end, const LanesAt& lanes_at, Output<T> out, T divisor = 1) {
  constexpr int64_t kGroup = 32;
  HWY_ALIGN T sums[(kGroup + 2) * kLanes<T>];
  for (int64_t first = begin; first < end; first += kGroup) {
    const int64_t count = std::min(end - first, kGroup);
    for (int64_t i = 0; i < count; ++i) store(lanes_at(first + i), sums + i * kLanes<T>);
    sum_groups(sums, count, kLanes<T>);
    for_vectors<T>(0, count, [&](int64_t i, auto piece) TAILGRAD_INLINE {
      put(piece, load(sums + i) / splat(divisor), out, first + i);
    });
  }
}

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Defines Kernel<T>::cpu() as a call of `function` for the best target that this processor has.
#undef TAILGRAD_CPU_KERNEL
#undef TAILGRAD_CPU_DISPATCH
#define TAILGRAD_CPU_KERNEL(Kernel, function)                                       \
  namespace tailgrad::HWY_NAMESPACE {                                               \
  static void function##_float(const Kernel<float>& kernel) { function(kernel); }   \
  static void function##_double(const Kernel<double>& kernel) { function(kernel); } \
  }                                                                                 \
  TAILGRAD_CPU_DISPATCH(Kernel, function##_float, function##_double)
#if HWY_ONCE
#define TAILGRAD_CPU_DISPATCH(Kernel, for_float, for_double) \
  namespace tailgrad {                                       \
  HWY_EXPORT(for_float);                                     \
  HWY_EXPORT(for_double);                                    \
  template <class T>                                         \
  void Kernel<T>::cpu() const {                              \
    if constexpr (std::is_same_v<T, float>) {                \
      HWY_DYNAMIC_DISPATCH(for_float)(*this);                \
    } else {                                                 \
      HWY_DYNAMIC_DISPATCH(for_double)(*this);               \
    }                                                        \
  }                                                          \
  TAILGRAD_INSTANTIATE(Kernel, cpu);                         \
  }
#else
#define TAILGRAD_CPU_DISPATCH(Kernel, for_float, for_double)
#endif

#endif
