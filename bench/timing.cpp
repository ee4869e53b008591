#include "bench/timing.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#include "base/threads.h"
#include "bench/work.h"
#include "kernels/cuda/runtime.h"

namespace tailgrad::bench {
namespace {

// Several times the second-level cache of any card so far.
constexpr size_t kFlushBytes = 256 << 20;
constexpr int kWarmUpPasses = 2;
constexpr size_t kFewestPasses = 5;

// One way of timing a row.
struct Mode {
  const char* suffix;
  std::function<void()> Work::* timed = &Work::pass;
  bool replayed = false;  // as a CUDA graph
  bool flushed = false;   // from an emptied L2
};

constexpr Mode kModes[] = {
    {""},
    {".forward", &Work::forward},
    {".backward", &Work::backward},
    {".flushed", &Work::pass, false, true},
    {".replayed", &Work::pass, true, false},
    {".replayed.flushed", &Work::pass, true, true},
};

double elapsed_ms(Device device, const std::function<void()>& work) {
  if (device == Device::cuda) {
    // Otherwise the launches would be queued while the card is still busy, and would cost nothing.
    cuda::synchronize();
    return cuda::elapsed_ms(work);
  }
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// Google Benchmark enters a row several times, and `times` collects the passes of them all.
void time_passes(benchmark::State& state, const Work& work, const Mode& mode, std::vector<double>& times) {
  std::function<void()> timed = work.*mode.timed;
  if (mode.replayed) {
    timed = cuda::Replay(work.pass);
    timed();
  }
  const Buffer flush = mode.flushed ? allocate(Device::cuda, kFlushBytes) : nullptr;
  const auto time_one = [&] {
    if (mode.timed == &Work::backward) work.forward();
    if (mode.flushed) cuda::fill_bytes(flush.get(), 0, kFlushBytes);
    return times.emplace_back(elapsed_ms(work.device, timed));
  };
  while (state.KeepRunning()) state.SetIterationTime(time_one() / 1000);
  while (times.size() < kFewestPasses) time_one();
}

void report(benchmark::State& state, const Work& work, const Mode& mode, std::vector<double> times) {
  std::ranges::sort(times);
  const auto quartile = [&](size_t which) { return times[(which * (times.size() - 1) + 2) / 4]; };
  state.counters["median_ms"] = quartile(2);
  state.counters["best_ms"] = times.front();
  state.counters["spread"] = (quartile(3) - quartile(1)) / quartile(2);
  state.counters["nodes"] = static_cast<double>(work.problem.nodes);
  state.counters["edges"] = static_cast<double>(work.problem.edge_count());
  state.counters["pairs"] = work.problem.pairs;
  if (mode.timed != &Work::pass) return;
  if (work.bytes > 0) state.counters["gb_per_s"] = work.bytes / quartile(2) / 1e6;
  if (work.flops > 0) state.counters["gflop_per_s"] = work.flops / quartile(2) / 1e6;
  state.SetLabel(work.formulas);
}

class Timer {
 public:
  explicit Timer(const Problem& problem) : problem_(problem) {}

  void add(const Row& row, Device device, const Mode& mode) {
    const std::string title = fmt::format("{}{}/{}", row.name, mode.suffix, name(device));
    auto* added = benchmark::RegisterBenchmark(
        title.c_str(),
        [this, &row, device, &mode](benchmark::State& state) { run(state, row, device, mode); });
    added->Unit(benchmark::kMillisecond);
    if (device == Device::cuda || mode.timed != &Work::pass) added->UseManualTime();
  }

  bool any_failed() const { return any_failed_; }

 private:
  void run(benchmark::State& state, const Row& row, Device device, const Mode& mode) try {
    if (const auto reason = device == Device::cuda ? cuda::unavailable_reason() : std::nullopt) {
      return state.SkipWithError(("skipped: " + *reason).c_str());
    }
    const Work& work = warm_work(row, device);
    if (std::exchange(mode_, &mode) != &mode) times_.clear();
    time_passes(state, work, mode, times_);
    report(state, work, mode, times_);
  } catch (const Error& error) {
    state.SkipWithError(error.what());
    any_failed_ = true;
  }

  // A row's modes follow each other, so only the latest work is kept.
  const Work& warm_work(const Row& row, Device device) {
    if (row_ == &row && work_->device == device) return *work_;
    row_ = nullptr;
    mode_ = nullptr;
    row.prepare(work_.emplace(problem_, device));
    for (int i = 0; i < kWarmUpPasses; ++i) work_->pass();
    row_ = &row;
    return *work_;
  }

  const Problem& problem_;
  const Row* row_ = nullptr;
  const Mode* mode_ = nullptr;
  std::optional<Work> work_;
  std::vector<double> times_;
  bool any_failed_ = false;
};

}  // namespace

bool time_rows(const Problem& problem) {
  const bool has_gpu = !cuda::unavailable_reason();
  benchmark::AddCustomContext("tailgrad_threads", std::to_string(thread_count()));
  if (has_gpu) benchmark::AddCustomContext("gpu", cuda::device_name());

  Timer timer(problem);
  for (const Row* row : Row::all(problem.flags)) {
    for (const Device device : row->devices()) {
      for (const Mode& mode : kModes) {
        if (mode.timed != &Work::pass && !row->options.has_halves) continue;
        if ((mode.replayed || mode.flushed) && device != Device::cuda) continue;
        timer.add(*row, device, mode);
        if (device == Device::cuda && !has_gpu) break;  // one row says why
      }
    }
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 && !timer.any_failed();
}

}  // namespace tailgrad::bench
