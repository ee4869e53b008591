// Every pointwise formula, once, for SIMD lanes and CUDA threads in both precisions.
//
// There is no include guard: each back end includes this inside its own namespace, after kernels/map.h and
// kernels/adam.h. It first defines TAILGRAD_FORMULA (the functions' qualifiers) and, for its value type V:
// Highway's Add, Sub, Mul, Div, MulAdd, Neg, Abs, Sqrt, Gt, Lt, Eq, IfThenElse, Xor and ShiftRight; Exp, Log,
// Log1p (from 0 to 1), Tanh, Sin and Cos of one argument, which keep a NaN; and Constant(like, value).
//
// A comparison with NaN is false, so each IfThenElse has the branch that keeps a NaN last.

template <class V>
TAILGRAD_FORMULA V relu(V x) {
  return IfThenElse(Lt(x, Constant(x, 0)), Constant(x, 0), x);
}

template <class V>
TAILGRAD_FORMULA V maximum(V a, V b) {
  return IfThenElse(Lt(a, b), b, IfThenElse(Eq(b, b), a, b));
}

// `positive` where x > 0, `negative` where x < 0, `zero` at 0 and NaN at NaN.
template <class V>
TAILGRAD_FORMULA V by_sign(V x, V positive, V zero, V negative) {
  const V origin = Constant(x, 0);
  return IfThenElse(Gt(x, origin), positive,
                    IfThenElse(Lt(x, origin), negative, IfThenElse(Eq(x, origin), zero, x)));
}

template <class V>
TAILGRAD_FORMULA V sigmoid(V x) {
  return Div(Constant(x, 1), Add(Constant(x, 1), Exp(Neg(x))));
}

template <class V>
TAILGRAD_FORMULA V sigmoid_back(V dy, V y) {
  return Mul(dy, Mul(y, Sub(Constant(y, 1), y)));
}

template <class V>
TAILGRAD_FORMULA V tanh_back(V dy, V y) {
  return Mul(dy, Sub(Constant(y, 1), Mul(y, y)));
}

// A soft maximum, which never overflows.
template <class V>
TAILGRAD_FORMULA V log_add_exp(V a, V b) {
  return Add(maximum(a, b), Log1p(Exp(Neg(Abs(Sub(a, b))))));
}

// The derivative of Eq. 11 by the prediction.
template <class V>
TAILGRAD_FORMULA V pinball_slope(V prediction, V target, V tau) {
  const V above = Sub(Constant(tau, 1), tau);
  return by_sign(Sub(prediction, target), above, above, Neg(tau));
}

// A unary `_back` formula gets as b whichever of the input and the result it needs.
template <Formula kFormula, class V>
TAILGRAD_FORMULA V evaluate(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) {
  [[maybe_unused]] const V zero = Constant(a, 0);
  [[maybe_unused]] const V one = Constant(a, 1);
  using F = Formula;
  // clang-format off
  if constexpr (kFormula == F::copy) return a;
  else if constexpr (kFormula == F::add) return Add(a, b);
  else if constexpr (kFormula == F::subtract) return Sub(a, b);
  else if constexpr (kFormula == F::multiply) return Mul(a, b);
  else if constexpr (kFormula == F::divide) return Div(a, b);
  else if constexpr (kFormula == F::divide_back) return Neg(Div(Mul(a, c), b));  // b is the divisor
  else if constexpr (kFormula == F::maximum) return maximum(a, b);
  else if constexpr (kFormula == F::minimum) return Neg(maximum(Neg(a), Neg(b)));
  else if constexpr (kFormula == F::greater_back)  // a where b > c, and half of it at a tie
    return IfThenElse(Eq(b, c), Mul(a, Constant(a, 0.5)), by_sign(Sub(b, c), a, a, zero));
  else if constexpr (kFormula == F::equal) return IfThenElse(Eq(a, b), c, zero);
  else if constexpr (kFormula == F::relu) return relu(a);
  else if constexpr (kFormula == F::relu_back) return IfThenElse(Gt(b, zero), a, b);  // b is 0 or NaN there
  else if constexpr (kFormula == F::elu) return IfThenElse(Gt(a, zero), a, Sub(Exp(a), one));
  else if constexpr (kFormula == F::elu_back) return IfThenElse(Gt(b, zero), a, MulAdd(a, b, a));
  else if constexpr (kFormula == F::sigmoid) return sigmoid(a);
  else if constexpr (kFormula == F::sigmoid_back) return sigmoid_back(a, b);
  else if constexpr (kFormula == F::tanh) return Tanh(a);
  else if constexpr (kFormula == F::tanh_back) return tanh_back(a, b);
  else if constexpr (kFormula == F::softplus) return log_add_exp(a, zero);
  else if constexpr (kFormula == F::softplus_back) return Mul(a, sigmoid(b));
  else if constexpr (kFormula == F::exp) return Exp(a);
  else if constexpr (kFormula == F::log) return Log(a);
  else if constexpr (kFormula == F::sqrt) return Sqrt(a);
  else if constexpr (kFormula == F::sqrt_back) return Div(a, Add(b, b));
  else if constexpr (kFormula == F::sin) return Sin(a);
  else if constexpr (kFormula == F::sin_back) return Mul(a, Cos(b));
  else if constexpr (kFormula == F::cos) return Cos(a);
  else if constexpr (kFormula == F::cos_back) return Neg(Mul(a, Sin(b)));
  else if constexpr (kFormula == F::abs) return Abs(a);
  else if constexpr (kFormula == F::abs_back) return by_sign(b, a, zero, Neg(a));
  else if constexpr (kFormula == F::pinball) return Mul(Sub(a, b), pinball_slope(a, b, c));  // Eq. 11
  else if constexpr (kFormula == F::pinball_slope) return pinball_slope(a, b, c);
  else {  // clip: a, scaled so that a vector of squared norm b is no longer than c
    static_assert(kFormula == F::clip);
    return IfThenElse(Lt(b, Mul(c, c)), a, Mul(a, Div(c, Sqrt(b))));
  }
  // clang-format on
}

// Eq. 8. `linear` marks column 0.
template <class V, class Mask>
TAILGRAD_FORMULA V time2vec(V time, V frequency, V phase, Mask linear) {
  const V angle = MulAdd(frequency, time, phase);
  return IfThenElse(linear, angle, Sin(angle));
}

// The gradient of Eq. 8's angle, which is also that of the phase.
template <class V, class Mask>
TAILGRAD_FORMULA V time2vec_back(V dy, V time, V frequency, V phase, Mask linear) {
  return IfThenElse(linear, dy, Mul(dy, Cos(MulAdd(frequency, time, phase))));
}

template <class V>
struct LstmGates {
  V input, forget, candidate, output;
};

template <class V>
TAILGRAD_FORMULA LstmGates<V> lstm_activations(const LstmGates<V>& sums) {
  return {sigmoid(sums.input), sigmoid(sums.forget), Tanh(sums.candidate), sigmoid(sums.output)};
}

// Moves `cell` on by a step and returns the hidden state.
template <class V>
TAILGRAD_FORMULA V lstm_advance(const LstmGates<V>& gates, V& cell) {
  cell = MulAdd(gates.forget, cell, Mul(gates.input, gates.candidate));
  return Mul(gates.output, Tanh(cell));
}

// The same for gates that are still sums, and become activations.
template <class V>
TAILGRAD_FORMULA V lstm_cell(LstmGates<V>& gates, V& cell) {
  gates = lstm_activations(gates);
  return lstm_advance(gates, cell);
}

// Returns the gradients of the gates' sums, and moves `dcell` back by a step.
template <class V>
TAILGRAD_FORMULA LstmGates<V> lstm_cell_back(const LstmGates<V>& gates, V cell_before, V dhidden, V& dcell) {
  const V squashed = Tanh(MulAdd(gates.forget, cell_before, Mul(gates.input, gates.candidate)));
  const V total = Add(dcell, tanh_back(Mul(dhidden, gates.output), squashed));
  dcell = Mul(total, gates.forget);
  return {sigmoid_back(Mul(total, gates.candidate), gates.input),
          sigmoid_back(Mul(total, cell_before), gates.forget),
          tanh_back(Mul(total, gates.input), gates.candidate),
          sigmoid_back(Mul(dhidden, squashed), gates.output)};
}

template <class V, class T>
TAILGRAD_FORMULA void adam_update(const AdamRates<T>& rates, V gradient, V& value, V& mean, V& square) {
  mean = MulAdd(Constant(mean, 1 - rates.beta1), Sub(gradient, mean), mean);
  square = MulAdd(Constant(mean, 1 - rates.beta2), Sub(Mul(gradient, gradient), square), square);
  const V spread =
      MulAdd(Sqrt(square), Constant(mean, rates.spread_correction), Constant(mean, rates.epsilon));
  value = Sub(Mul(value, Constant(mean, rates.decay)), Div(Mul(Constant(mean, rates.step), mean), spread));
}

// Uniform bits for one element, on uint32 lanes. The constants are those of Wellons's "lowbias32" hash.
template <class U>
TAILGRAD_FORMULA U dropout_bits(U row_seed, U column) {
  U bits = Add(row_seed, Mul(column, Constant(column, 0x9e3779b9U)));
  bits = Mul(Xor(bits, ShiftRight<16>(bits)), Constant(bits, 0x7feb352dU));
  bits = Mul(Xor(bits, ShiftRight<15>(bits)), Constant(bits, 0x846ca68bU));
  return Xor(bits, ShiftRight<16>(bits));
}
