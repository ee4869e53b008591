#include <cmath>

#include "bench/work.h"

namespace tailgrad::bench {
namespace {

void prepare_lstm(Work& work) {
  constexpr int64_t kSteps = 20;
  constexpr int64_t kInputs = 5;
  const int64_t batch = work.problem.flags.sequences;
  const int64_t width = work.problem.flags.width;
  const Tensor x = work.variable("x", {batch, kSteps, kInputs});
  const Tensor weights =
      work.variable("weights", {width + kInputs + 1, 4 * width}, 1 / std::sqrt(static_cast<float>(width)));
  work.differentiate([=] { return lstm(x, weights); });
  work.flops = static_cast<double>(6 * batch * kSteps * weights.size());
  work.bytes = static_cast<double>(4 * (3 * x.size() + 3 * weights.size() + 2 * batch * width));
  work.formulas = "12 (inputs + weights) + 8 sequences width bytes, 480 sequences width (width + 6) FLOP";
}

void prepare_time2vec(Work& work) {
  const Tensor times = work.constant("times", {work.problem.flags.times}, 10);
  const Tensor frequencies = work.variable("frequencies", {work.problem.flags.width});
  const Tensor phases = work.variable("phases", frequencies.shape(), 3);
  work.differentiate([=] { return time2vec(times, frequencies, phases); });
  work.bytes = static_cast<double>(8 * times.size() * (frequencies.size() + 1));
  work.formulas = "8 times (width + 1) bytes";
}

const Row kLstm("lstm", prepare_lstm, {.has_halves = true});
const Row kTime2Vec("time2vec", prepare_time2vec, {.has_halves = true});

}  // namespace
}  // namespace tailgrad::bench
