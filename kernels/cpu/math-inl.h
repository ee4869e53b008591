// The primitives that kernels/formulas-inl.h asks for, and then those formulas. Highway's own functions lose
// a NaN and hold only on part of the line, so they are completed here.

#if defined(TAILGRAD_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAILGRAD_CPU_MATH_INL_H
#undef TAILGRAD_CPU_MATH_INL_H
#else
#define TAILGRAD_CPU_MATH_INL_H
#endif

#include <cmath>
#include <numbers>

#include "kernels/adam.h"
#include "kernels/cpu/simd-inl.h"
// Highway comes first.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {

template <class V>
constexpr bool kIsDouble = std::is_same_v<hn::TFromV<V>, double>;

template <class V, class Number>
HWY_INLINE V Constant(V /*like*/, Number value) {
  return Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

// These two keep a NaN, as x86's Min and Max do with their second operand.
template <class V>
HWY_INLINE V at_least(double bound, V x) {
  return HWY_ARCH_X86 ? Max(Constant(x, bound), x)
                      : IfThenElse(Lt(x, Constant(x, bound)), Constant(x, bound), x);
}

template <class V>
HWY_INLINE V at_most(double bound, V x) {
  return HWY_ARCH_X86 ? Min(Constant(x, bound), x)
                      : IfThenElse(Gt(x, Constant(x, bound)), Constant(x, bound), x);
}

// (2^f - 1) / f for floats with |f| <= 1/2: a minimax polynomial, with a relative error of 1e-8. Its terms
// are paired, since the loops that use it wait for chains of instructions and not for free multipliers.
template <class V>
HWY_INLINE V exp2_slope(V f) {
  const V low = MulAdd(f, Constant(f, 0.240226498), Constant(f, 0.693147188));
  const V middle = MulAdd(f, Constant(f, 0.00961823749), Constant(f, 0.0555035743));
  const V high = MulAdd(f, Constant(f, 0.000154035126), Constant(f, 0.00133907355));
  return MulAdd(f * f, MulAdd(f * f, high, middle), low);
}

// Adding this to a float rounds it to a whole n, and leaves the exponent field of 2^n in the lowest bits.
constexpr double kRounder = 0x1.8p23 + 127;

// 2^n from n + kRounder, for n from -127 (which gives 0) to 128 (infinity).
template <class V>
HWY_INLINE V power_of_two(V rounded) {
  const hn::DFromV<V> d;
  return BitCast(d, hn::ShiftLeft<23>(BitCast(hn::RebindToUnsigned<decltype(d)>(), rounded)));
}

template <class V>
HWY_INLINE V Exp(V x) {
  if constexpr (kIsDouble<V>) {
    return IfThenElse(Eq(x, x), hn::Exp(hn::DFromV<V>(), at_most(710, x)), x);
  } else {
    // This builds 2^(n - 1) and doubles the rest, so that results up to the largest float stay finite.
    x = at_most(89, at_least(-87.5, x));
    const V log2e = Constant(x, std::numbers::log2e);
    const V rounded = MulAdd(x, log2e, Constant(x, kRounder - 1));
    const V n = rounded - Constant(x, kRounder - 1);
    // ln 2 comes in two parts, and n times the first is exact.
    const V f =
        NegMulAdd(n, Constant(x, std::numbers::ln2 - 0x1.63p-1), NegMulAdd(n, Constant(x, 0x1.63p-1), x)) *
        log2e;
    return MulAdd(f + f, exp2_slope(f), Constant(x, 2)) * power_of_two(rounded);
  }
}

// 2^x for x <= 0, which is all that a softmax needs, in half the instructions of Exp.
template <class V>
HWY_INLINE V exp2_of_negative(V x) {
  if constexpr (kIsDouble<V>) {
    return Exp(x * Constant(x, std::numbers::ln2));
#if HWY_TARGET == HWY_AVX3
  } else if constexpr (sizeof(V) == 64) {
    const V f{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
    return V{_mm512_scalef_ps(MulAdd(f, exp2_slope(f), Constant(x, 1)).raw, (x - f).raw)};
#endif
  } else {
    x = at_least(-127, x);
    const V rounded = x + Constant(x, kRounder);
    const V f = x - (rounded - Constant(x, kRounder));
    return MulAdd(f, exp2_slope(f), Constant(x, 1)) * power_of_two(rounded);
  }
}

template <class V>
HWY_INLINE V Tanh(V x) {
  if constexpr (kIsDouble<V>) {
    return IfThenElse(Eq(x, x), hn::Tanh(hn::DFromV<V>(), x), x);
  } else {
    // With e = exp(2x) - 1, which keeps its digits near 0, tanh x = e / (e + 2).
    const V exponent = at_most(10, at_least(-10, x)) * Constant(x, 2 * std::numbers::log2e);
    const V rounded = exponent + Constant(x, kRounder);
    const V f = exponent - (rounded - Constant(x, kRounder));
    const V power = power_of_two(rounded);
    const V e = MulAdd(power * f, exp2_slope(f), power - Constant(x, 1));
    return e / (e + Constant(x, 2));
  }
}

template <class V>
HWY_INLINE V Log(V x) {
  const hn::DFromV<V> d;
  const V at_edge = IfThenElse(Eq(x, Zero(d)), Neg(Inf(d)), IfThenElse(Lt(x, Zero(d)), NaN(d), x));
  return IfThenElse(And(Gt(x, Zero(d)), Lt(x, Inf(d))), hn::Log(d, x), at_edge);
}

// For x from 0 to 1.
template <class V>
HWY_INLINE V Log1p(V x) {
  const V one = Constant(x, 1);
  if constexpr (kIsDouble<V>) {
    // Scaling by x / (y - 1) undoes the rounding of y = 1 + x.
    const V y = x + one;
    return IfThenElse(Eq(y, one), x, Log(y) * (x / (y - one)));
  } else {
    // A minimax polynomial, with a relative error of 3e-8. The longest path waits for it at every join.
    const auto pair = [&](double low, double high)
                          TAILGRAD_INLINE { return MulAdd(x, Constant(x, high), Constant(x, low)); };
    const V square = x * x;
    const V low = MulAdd(square, pair(-0.248571633, 0.191536534), pair(-0.49999648, 0.333213226));
    const V high = MulAdd(square, pair(-0.0300657631, 0.0053648166), pair(-0.137537988, 0.0792044911));
    return MulAdd(square, MulAdd(square * square, high, low), x);
  }
}

template <bool kCosine, class V>
HWY_NOINLINE V sine_of_large(V x) {
  const hn::DFromV<V> d;
  hn::TFromV<V> angles[MaxLanes(d)];
  StoreU(x, d, angles);
  for (auto& angle : angles) angle = kCosine ? std::cos(angle) : std::sin(angle);
  return LoadU(d, angles);
}

// Highway's reduction of the angle holds up to 39,000. The C library takes what is larger or not a number.
template <bool kCosine, class V>
HWY_INLINE V sine(V x) {
  const hn::DFromV<V> d;
  const auto small = Lt(Abs(x), Constant(x, 39'000));
  const V result = kCosine ? hn::Cos(d, x) : hn::Sin(d, x);
  if (AllTrue(d, small)) [[likely]] {
    return result;
  }
  return IfThenElse(small, result, sine_of_large<kCosine>(x));
}

template <class V>
HWY_INLINE V Sin(V x) {
  return sine<false>(x);
}

template <class V>
HWY_INLINE V Cos(V x) {
  return sine<true>(x);
}

#define TAILGRAD_FORMULA HWY_INLINE
#include "kernels/formulas-inl.h"

// The largest lane, or NaN if there is one.
template <class V>
HWY_INLINE auto maximum_of_lanes(V x) {
  const hn::DFromV<V> d;
  return GetLane(AllTrue(d, Eq(x, x)) ? MaxOfLanes(d, x) : NaN(d));
}

}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
