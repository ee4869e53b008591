#include "ode/fluid/field_kernel.h"

#include "kernels/map.h"

#define HWY_TARGET_INCLUDE "ode/fluid/field_kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

using fluid::aligned;
using fluid::Backlog;
using fluid::FieldKernel;
using fluid::PackedLayer;

// Rows are short, and a masked store at each one's end would cost some processors more than the row.
template <class Body>
HWY_INLINE void each(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) body(i, Whole<Tag<double>>());
  for (; i < count; ++i) body(i, Whole<hn::CappedTag<double, 1>>());
}

// exp(x) to 2 units in the last place, for x that cannot overflow. It keeps a NaN. The activations are a
// third of the forward pass with the general Exp, whose care for the whole range this leaves out.
template <class V>
HWY_INLINE V bounded_exp(V x) {
  constexpr double kRounding = 0x1.8p52 + 1023;  // Leaves the exponent field of 2^n in the lowest bits.
  const hn::DFromV<V> d;
  x = at_least(-700, x);
  const V rounded = MulAdd(x, Constant(x, std::numbers::log2e), Constant(x, kRounding));
  const V n = rounded - Constant(x, kRounding);
  const V r = NegMulAdd(n, Constant(x, 0x1.a39ef35793c76p-33), NegMulAdd(n, Constant(x, 0x1.62e42feep-1), x));
  // Taylor's series to r^12, in pairs of terms that do not wait for each other.
  const auto pair = [&](double factorial, double next) TAILGRAD_INLINE {
    return MulAdd(r, Constant(x, 1 / (factorial * next)), Constant(x, 1 / factorial));
  };
  const V r2 = r * r;
  const V r4 = r2 * r2;
  const V high = MulAdd(r4, Constant(x, 1.0 / 479001600), MulAdd(r2, pair(3628800, 11), pair(40320, 9)));
  const V sum =
      MulAdd(r4, MulAdd(r4, high, MulAdd(r2, pair(720, 7), pair(24, 5))), MulAdd(r2, pair(2, 3), pair(1, 1)));
  return sum * BitCast(d, hn::ShiftLeft<52>(BitCast(hn::RebindToUnsigned<decltype(d)>(), rounded)));
}

template <class V>
HWY_INLINE V elu(V x) {
  const V zero = Constant(x, 0);
  return IfThenElse(Gt(x, zero), x, bounded_exp(x) - Constant(x, 1));
}

// Where the forward pass keeps g and dg/dx of each row's queues, and the hidden layers.
struct Saved {
  explicit Saved(const FieldKernel& kernel)
      : size(aligned(kernel.rows * kernel.queue_count())),
        shares(kernel.saved),
        slopes(shares + size),
        hidden(slopes + size) {}

  int64_t size;
  double *shares, *slopes, *hidden;
};

// Eq. 3 for all rows at once. Each logarithm and power is a loop of its own, so that they overlap.
void share_processors(const FieldKernel& kernel, const Saved& saved, Scratch& scratch) {
  double* const loads = scratch.take<double>(3 * saved.size);
  double* const inverses = loads + saved.size;
  double* const exponents = inverses + saved.size;
  int64_t count = 0;
  for (int64_t row = 0; row < kernel.rows; ++row) {
    const double* x = kernel.x + row * kernel.pattern->phases;
    for (const auto& queue : kernel.pattern->queues) {
      double jobs = 0;
      for (int32_t i = queue.begin; i < queue.end; ++i) jobs += x[i];
      const double load = jobs * queue.inverse_processors;
      loads[count] = std::max(load, fluid::kLeastLoad);
      inverses[count] = load > fluid::kLeastLoad ? queue.inverse_processors : 0;
      exponents[count++] = queue.smoothing;
    }
  }
  for (; count % kLanes<double> != 0; ++count) loads[count] = inverses[count] = exponents[count] = 1;

  const auto pass = [count](double* out, const auto& value_at) TAILGRAD_INLINE {
    for (int64_t i = 0; i < count; i += kLanes<double>) store(value_at(i), out + i);
  };
  double* const powers = saved.slopes;
  const Tag<double> d;
  const auto one = splat(1.0);
  pass(powers, [&](int64_t i) TAILGRAD_INLINE { return hn::Log(d, load(loads + i)) * load(exponents + i); });
  pass(powers, [&](int64_t i) TAILGRAD_INLINE { return bounded_exp(at_most(700, load(powers + i))); });
  pass(saved.shares,
       [&](int64_t i) TAILGRAD_INLINE { return hn::Log(d, load(powers + i) + one) / load(exponents + i); });
  pass(saved.shares, [&](int64_t i) TAILGRAD_INLINE { return bounded_exp(Neg(load(saved.shares + i))); });
  pass(saved.slopes, [&](int64_t i) TAILGRAD_INLINE {
    const auto power = load(powers + i);
    return Neg(load(saved.shares + i) * power * load(inverses + i) / ((power + one) * load(loads + i)));
  });
}

// theta = x * g, with a zero before it for the first phase's predecessor.
const double* served_jobs(const FieldKernel& kernel, const Saved& saved, Scratch& scratch) {
  const int64_t phases = kernel.pattern->phases;
  double* const theta =
      scratch.take<double>(kernel.rows * phases + fluid::kRowAlignment) + fluid::kRowAlignment;
  theta[-1] = 0;
  each(kernel.rows * phases, [=, x = kernel.x](int64_t i, auto piece)
                                 TAILGRAD_INLINE { piece.store(piece.load(x + i), theta + i); });
  if (kernel.linear) return theta;
  const double* share = saved.shares;
  for (int64_t at = 0; at < kernel.rows * phases; at += phases) {
    for (const auto& queue : kernel.pattern->queues) {
      const double g = *share++;
      each(queue.end - queue.begin,
           [g, x = kernel.x + at + queue.begin, out = theta + at + queue.begin](int64_t i, auto piece)
               TAILGRAD_INLINE { piece.store(piece.load(x + i) * piece.splat(g), out + i); });
    }
  }
  return theta;
}

// A solve's tape is too long for the caches. Its evaluations lie one after another, so the products fetch the
// one before (-1) or after (1) this one.
Lookahead<double> toward_neighbour(const FieldKernel& kernel, int direction) {
  constexpr int64_t kRecords = 160;  // about what the tape itself keeps of a stage
  const int64_t size = kernel.saved_size() + 2 * kernel.rows * kernel.pattern->phases + kRecords;
  int64_t weights = 0;
  for (const PackedLayer& layer : kernel.layers) weights += layer.in * layer.out;
  Lookahead<double> ahead(kernel.rows * weights * 3 / 4);
  ahead.add(address_of(kernel.x, direction * size), size);
  return ahead;
}

void network_forward(const FieldKernel& kernel, double* hidden, double* slope) {
  Lookahead<double> ahead = toward_neighbour(kernel, 1);
  const double* in = kernel.x;
  for (const PackedLayer& layer : kernel.layers) {
    const bool first = &layer == &kernel.layers.front();
    const bool last = &layer == &kernel.layers.back();
    const double* bias = kernel.parameters + layer.bias_at;
    double* const out = last ? slope : hidden;
    multiply<double>({.rows = kernel.rows,
                      .columns = layer.out,
                      .depth = layer.in,
                      .a = {in, layer.in},
                      .b = {layer.weight.data(), aligned(layer.out)},
                      .out = {out, last},
                      .out_stride = layer.out,
                      .lookahead = &ahead,
                      .bias = first ? nullptr : bias});
    if (last) return;
    each(kernel.rows * layer.out, [=](int64_t i, auto piece) TAILGRAD_INLINE {
      const auto sum = first ? piece.load(out + i) + piece.load(bias + i) : piece.load(out + i);
      piece.store(elu(sum), out + i);
    });
    in = out;
    hidden += aligned(kernel.rows * layer.out);
  }
}

void field_forward(const FieldKernel& kernel, const double* inflow, double* slope) {
  Scratch scratch(Device::cpu);
  const Saved saved(kernel);
  if (!kernel.linear) share_processors(kernel, saved, scratch);
  const int64_t phases = kernel.pattern->phases;
  const double* const all_theta = served_jobs(kernel, saved, scratch);
  for (int64_t row = 0; row < kernel.rows; ++row) {
    const double* const theta = all_theta + row * phases;
    const double* const arriving = inflow + row * phases;
    const double* rates = kernel.entries + row * kernel.pattern->entries();
    double* const out = slope + row * phases;
    each(phases, [=](int64_t i, auto piece) TAILGRAD_INLINE {
      const auto own = MulAdd(piece.load(rates + i), piece.load(theta + i), piece.load(arriving + i));
      piece.store(MulAdd(piece.load(rates + phases + i), piece.load(theta + i - 1), own), out + i);
    });
    rates += 2 * phases;
    for (const auto [source, target] : kernel.pattern->links) out[target] += *rates++ * theta[source];
  }
  network_forward(kernel, saved.hidden, slope);
}

void entries_backward(const FieldKernel& kernel, const double* all_theta, const double* gradient,
                      Output<double> into) {
  const int64_t phases = kernel.pattern->phases;
  for (int64_t row = 0; row < kernel.rows; ++row, gradient += phases) {
    const double* const theta = all_theta + row * phases;
    int64_t at = row * kernel.pattern->entries();
    each(phases, [=](int64_t i, auto piece) TAILGRAD_INLINE {
      put(piece, piece.load(gradient + i) * piece.load(theta + i), into, at + i);
      put(piece, piece.load(gradient + i) * piece.load(theta + i - 1), into, at + phases + i);
    });
    at += 2 * phases;
    for (const auto [source, target] : kernel.pattern->links) {
      into.data[at] = (into.accumulate ? into.data[at] : 0) + gradient[target] * theta[source];
      ++at;
    }
  }
}

// Writes the gradient of x through W^T theta(x).
void fluid_backward(const FieldKernel& kernel, const Saved& saved, const double* gradient, double* out) {
  const int64_t phases = kernel.pattern->phases;
  for (int64_t row = 0; row < kernel.rows; ++row) {
    const double* const dy = gradient + row * phases;
    const double* const rates = kernel.entries + row * kernel.pattern->entries();
    double* const dx = out + row * phases;
    each(phases - 1, [=](int64_t i, auto piece) TAILGRAD_INLINE {
      const auto onward = piece.load(rates + phases + i + 1) * piece.load(dy + i + 1);
      piece.store(MulAdd(piece.load(rates + i), piece.load(dy + i), onward), dx + i);
    });
    dx[phases - 1] = rates[phases - 1] * dy[phases - 1];
    const double* rate = rates + 2 * phases;
    for (const auto [source, target] : kernel.pattern->links) dx[source] += *rate++ * dy[target];
  }
  if (kernel.linear) return;
  int64_t number = 0;
  for (int64_t at = 0; at < kernel.rows * phases; at += phases) {
    for (const auto& queue : kernel.pattern->queues) {
      double by_share = 0;
      for (int32_t i = queue.begin; i < queue.end; ++i) by_share += out[at + i] * kernel.x[at + i];
      const double common = by_share * saved.slopes[number];
      const double share = saved.shares[number++];
      each(queue.end - queue.begin, [=, dx = out + at + queue.begin](int64_t i, auto piece) TAILGRAD_INLINE {
        piece.store(MulAdd(piece.load(dx + i), piece.splat(share), piece.splat(common)), dx + i);
      });
    }
  }
}

void settle_backlog(Backlog& backlog, double* gradient) {
  const int64_t rows = std::exchange(backlog.rows, 0);
  double* in = backlog.values;
  for (const PackedLayer& layer : backlog.layers) {
    double* const dy = in + backlog.size_for(layer.in);
    store(splat(0.0), dy + rows * layer.out);  // Products read whole vectors.
    multiply<double>({layer.in,
                      layer.out,
                      rows,
                      {in, 1, layer.in},
                      {dy, layer.out},
                      {gradient + layer.weight_at, true},
                      layer.out});
    if (&layer != &backlog.layers.front()) {
      for_strips<double>(layer.out, [&](int64_t i, auto piece) TAILGRAD_INLINE {
        auto sum = piece.splat(0);
        for (int64_t row = 0; row < rows; ++row) sum = sum + piece.load(dy + row * layer.out + i);
        put(piece, sum, Output<double>{gradient + layer.bias_at, true}, i);
      });
    }
    in = dy + backlog.size_for(layer.out);
  }
}

void copy_values(const double* from, int64_t count, Output<double> to) {
  each(count, [=](int64_t i, auto piece) TAILGRAD_INLINE { put(piece, piece.load(from + i), to, i); });
}

// Writes dx, and the backlog's next rows without counting them. Returns the gradient of the first layer's
// sums.
const double* network_backward(const FieldKernel& kernel, const double* gradient, Output<double> dx,
                               const Backlog& backlog) {
  const int64_t rows = kernel.rows;
  const double* hidden = kernel.saved + kernel.saved_size();
  Lookahead<double> ahead = toward_neighbour(kernel, -1);
  auto rows_before = [&backlog, end = backlog.values + backlog.size()](int64_t width) mutable {
    end -= backlog.size_for(width);
    return end + backlog.rows * width;
  };
  double* dy = rows_before(kernel.layers.back().out);
  copy_values(gradient, rows * kernel.layers.back().out, {dy});
  for (size_t left = kernel.layers.size();; --left) {
    const PackedLayer& layer = kernel.layers[left - 1];
    const bool first = left == 1;
    double* const kept = rows_before(layer.in);
    double* const back = first ? dx.data : rows_before(layer.in);
    multiply<double>({rows,
                      layer.in,
                      layer.out,
                      {dy, layer.out},
                      {layer.transposed.data(), aligned(layer.in)},
                      {back, first && dx.accumulate},
                      layer.in,
                      &ahead});
    if (first) {
      copy_values(kernel.x, rows * layer.in, {kept});
      return dy;
    }
    hidden -= aligned(rows * layer.in);
    each(rows * layer.in, [=](int64_t i, auto piece) TAILGRAD_INLINE {
      const auto result = piece.load(hidden + i);
      piece.store(result, kept + i);
      piece.store(evaluate<Formula::elu_back>(piece.load(back + i), result, result), back + i);
    });
    dy = back;
  }
}

void network_gradients(const FieldKernel& kernel, const double* gradient, const FieldKernel::Gradients& into,
                       Scratch& scratch) {
  Backlog own{kernel.layers, kernel.rows};
  if (kernel.backlog == nullptr) own.values = scratch.take<double>(own.size());
  Backlog& backlog = kernel.backlog != nullptr ? *kernel.backlog : own;
  double* const parameters = into.parameters.data;
  if (parameters != nullptr && !into.parameters.accumulate) {
    std::fill_n(parameters, kernel.layers.back().bias_at + kernel.layers.back().out, 0.0);
    backlog.rows = 0;  // A pass that ended in an error may have left some.
  }
  const double* const first_sums = network_backward(kernel, gradient, into.x, backlog);
  if (parameters == nullptr) return;
  const PackedLayer& first = kernel.layers.front();
  copy_values(first_sums, kernel.rows * first.out, {parameters + first.bias_at, true});
  backlog.rows += kernel.rows;
  if (backlog.rows == backlog.capacity) settle_backlog(backlog, parameters);
}

void field_backward(const FieldKernel& kernel, const double* gradient, const FieldKernel::Gradients& into) {
  Scratch scratch(Device::cpu);
  const Saved saved(kernel);
  const int64_t size = kernel.rows * kernel.pattern->phases;
  if (into.inflow.data != nullptr) copy_values(gradient, size, into.inflow);
  if (!kernel.layers.empty()) network_gradients(kernel, gradient, into, scratch);
  if (into.entries.data != nullptr)
    entries_backward(kernel, served_jobs(kernel, saved, scratch), gradient, into.entries);
  double* const dx = scratch.take<double>(size);
  fluid_backward(kernel, saved, gradient, dx);
  copy_values(dx, size, {into.x.data, into.x.accumulate || !kernel.layers.empty()});
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tailgrad {

HWY_EXPORT(field_forward);
HWY_EXPORT(field_backward);
HWY_EXPORT(settle_backlog);

void fluid::Backlog::settle(double* gradient) { HWY_DYNAMIC_DISPATCH(settle_backlog)(*this, gradient); }

void fluid::FieldKernel::forward(const double* inflow, double* slope) const {
  HWY_DYNAMIC_DISPATCH(field_forward)(*this, inflow, slope);
}

void fluid::FieldKernel::backward(const double* gradient, const Gradients& into) const {
  HWY_DYNAMIC_DISPATCH(field_backward)(*this, gradient, into);
}

}  // namespace tailgrad
#endif
