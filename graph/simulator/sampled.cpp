#include "graph/simulator/sampled.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/simulator/conditions.h"

namespace tailgrad {
namespace {

// An overloaded queue has no steady state. It is held here, where work on one core takes 50 times as long.
constexpr double kMostUtilisation = 0.98;
constexpr double kMostIntervals = 1e7;
constexpr double kMostServiceIntervals = 1e9;
constexpr int kTruthDraws = 999;
constexpr std::array kTruthRanks = {500, 950, 990};

enum SampledStream {
  kLoadStream = 3,
  kThinningStream,
  kStartStream,
  kTraceStream,
  kTruthStream,
  kNoiseStream
};

// Looking luck up is five times as fast as drawing it.
const auto& work_luck() {
  static const auto table = [] {
    std::array<float, 4096> draws;
    Random random(0);
    for (float& draw : draws) draw = static_cast<float>(luck(random, kWorkSpread));
    const double mean = std::reduce(draws.begin(), draws.end(), 0.0) / draws.size();
    for (float& draw : draws) draw /= static_cast<float>(mean);
    return draws;
  }();
  return table;
}

// Under processor sharing the number of jobs is that of M/M/k, however their work is distributed.
class SteadyQueue {
 public:
  SteadyQueue(double cores, double utilisation)
      : cores_(cores), utilisation_(std::min(utilisation, kMostUtilisation)) {
    const double busy = utilisation_ * cores;
    double erlang_b = 1;
    for (int core = 1; core <= cores; ++core) erlang_b = busy * erlang_b / (core + busy * erlang_b);
    crowded_ = erlang_b / (1 - utilisation_ * (1 - erlang_b));
  }

  // How many times longer work takes than on a core of its own, beside the jobs that an arrival finds. Its
  // mean is exactly the queue's.
  double draw_stretch(Random& random) const {
    const double draw = 1 - random.uniform();
    if (draw >= crowded_) return 1;
    return (std::floor(cores_) + std::floor(std::log(draw / crowded_) / std::log(utilisation_)) + 1) / cores_;
  }

 private:
  double cores_;
  double utilisation_;
  double crowded_;  // The chance that no whole core is free.
};

}  // namespace

// The application under the conditions of one interval.
class SampledRun::Interval {
 public:
  Interval(const SampledRun& run, int64_t number)
      : plan_(run.plan_),
        key_(mix_keys(run.seed_, kTruthStream, number)),
        conditions_(conditions_at(plan_, static_cast<double>(number) * plan_.scenario.scrape_interval_s,
                                  run.requests_before_[number], run.seed_)),
        demands_(conditions_.size()) {
    const double rate =
        (run.requests_before_[number + 1] - run.requests_before_[number]) / plan_.scenario.scrape_interval_s;
    for (size_t api = 0; api < plan_.apis.size(); ++api)
      add_demand(plan_.apis[api], rate * plan_.api_shares[api]);
    servers_.reserve(plan_.servers.size());
    for (const CallPlan::Server& server : plan_.servers) {
      const Scenario::Service& service = plan_.scenario.services[server.service];
      const Condition& condition = conditions_[server.service];
      const double slowness = server.slowness * condition.slowness;
      const double calls = demands_[server.service].cores * server.share * slowness / service.cores;
      // Solves u = calls (1 + contention u) + background.
      const double offered = calls + condition.background_cores / service.cores;
      const double utilisation =
          offered + calls * service.contention < 1 ? offered / (1 - calls * service.contention) : 1;
      servers_.push_back(
          {{service.cores, utilisation}, utilisation, slowness * (1 + service.contention * utilisation)});
    }
  }

  // The CPU is as noisy as the sum of the interval's jobs would be.
  Scrape scrape(size_t service, int64_t time_us, Random& random) const {
    double cpu = 0;
    for (const int32_t server : plan_.servers_of(service)) cpu += servers_[server].utilisation;
    cpu /= static_cast<double>(plan_.servers_of(service).size());
    const double noise = conditions_[service].slowness / plan_.total_cores(service) *
                         std::sqrt(demands_[service].squared_work / plan_.scenario.scrape_interval_s);
    return {time_us, std::clamp(cpu + noise * random.normal(), 0.0, 1.0), conditions_[service].memory};
  }

  // Returns its latency in seconds. The spans, if wanted, count time from its start.
  double request(size_t api, Random random, std::vector<SimulatedSpan>* spans) const {
    const CallPlan::Call& root = plan_.apis[api];
    return serve(root, plan_.draw_route(root, random), 0, -1, random, spans);
  }

  TrueQuantiles true_quantiles_ms(size_t api) const {
    std::array<double, kTruthDraws> latencies;
    Random keys(mix_keys(key_, api));
    for (double& latency : latencies) latency = 1000 * request(api, Random(keys.bits()), nullptr);
    TrueQuantiles quantiles;
    auto sorted = latencies.begin();
    for (size_t level = 0; level < quantiles.size(); ++level) {
      const auto rank = latencies.begin() + kTruthRanks[level] - 1;
      std::nth_element(std::exchange(sorted, rank), rank, latencies.end());
      quantiles[level] = *rank;
    }
    return quantiles;
  }

 private:
  struct Demand {
    double cores = 0;
    double squared_work = 0;  // A second.
  };

  struct Server {
    SteadyQueue queue;
    double utilisation;
    double slowness;
  };

  void add_demand(const CallPlan::Call& call, double rate) {
    double attempts = 1;
    for (int retry = 0; retry < call.step->retries; ++retry)
      attempts = 1 + conditions_[call.service].errors * attempts;
    rate *= call_probability(call, conditions_) * attempts;
    const double work_s = call.step->work_ms / 1000;
    demands_[call.service].cores += rate * work_s;
    demands_[call.service].squared_work += rate * work_s * work_s;
    for (const auto& stage : call.stages) {
      for (const CallPlan::Call& callee : stage) add_demand(callee, rate);
    }
  }

  // Returns when the call ends.
  double serve(const CallPlan::Call& call, const CallPlan::Route& route, double start, int32_t parent,
               Random& random, std::vector<SimulatedSpan>* spans) const {
    const auto span = static_cast<int32_t>(spans != nullptr ? spans->size() : 0);
    if (spans != nullptr) spans->push_back(plan_.span(call, route, parent));
    const Server& server = servers_[route.server];
    const double slice_s = call.slice_s * server.slowness * server.queue.draw_stretch(random);
    const auto work = [&] { return slice_s * luck_[random.bits() % luck_.size()]; };
    double now = start + work();
    for (const auto& stage : call.stages) {
      for (double sent = now; const CallPlan::Call& callee : stage) {
        if (!happens(random, call_probability(callee, conditions_))) continue;
        const double answered = send(callee, sent, span, random, spans);
        if (!callee.step->detached) now = std::max(now, answered);
        sent += kSendGapS;
      }
      now += work();
    }
    if (spans != nullptr) {
      (*spans)[span].start_us = to_micros(start);
      (*spans)[span].duration_us = to_micros(now) - to_micros(start);
    }
    return now;
  }

  // Returns when the caller has a reply or gives up.
  double send(const CallPlan::Call& callee, double now, int32_t parent, Random& random,
              std::vector<SimulatedSpan>* spans) const {
    const Scenario::Step& step = *callee.step;
    if (step.detached && spans == nullptr) return now;
    for (int retries = step.retries;; --retries) {
      const CallPlan::Route route = plan_.draw_route(callee, random);
      const double reply = serve(callee, route, now + route.request_s, parent, random, spans) + route.reply_s;
      const bool late = step.timeout_ms > 0 && 1000 * (reply - now) > step.timeout_ms;
      now = late ? now + step.timeout_ms / 1000 : reply;
      if (retries == 0 || !(late || happens(random, conditions_[callee.service].errors))) return now;
    }
  }

  const CallPlan& plan_;
  const std::array<float, 4096>& luck_ = work_luck();
  uint64_t key_;
  std::vector<Condition> conditions_;
  std::vector<Demand> demands_;  // By service.
  std::vector<Server> servers_;
};

SampledRun::SampledRun(const Scenario& scenario, int64_t traces, uint64_t seed)
    : plan_(scenario), seed_(seed), requests_before_{0} {
  const double count = std::floor(scenario.duration_s / scenario.scrape_interval_s);
  const double most =
      std::min(kMostIntervals, kMostServiceIntervals / static_cast<double>(plan_.servers.size()));
  require(count > kUntracedIntervals && count <= most,
          "the run lasts {} intervals between scrapes, and with these services it may last from {} to {:.0f}",
          count, kUntracedIntervals + 1, most);
  Load load(scenario, scenario.scrape_interval_s);
  for (Random random(mix_keys(seed, kLoadStream)); static_cast<double>(intervals()) < count;)
    requests_before_.push_back(requests_before_.back() + load.next_rate(random) * scenario.scrape_interval_s);

  const double first = requests_before_[kUntracedIntervals];
  require(static_cast<double>(traces) <= requests_before_.back() - first,
          "the run has only {:.0f} requests to trace, not {}", std::floor(requests_before_.back() - first),
          traces);
  traces_before_.resize(requests_before_.size());
  Random random(mix_keys(seed, kThinningStream));
  for (int64_t trace = 0; trace < traces; ++trace) {
    const auto after = std::upper_bound(requests_before_.begin(), requests_before_.end() - 1,
                                        random.uniform(first, requests_before_.back()));
    ++traces_before_[after - requests_before_.begin()];
  }
  std::partial_sum(traces_before_.begin(), traces_before_.end(), traces_before_.begin());
}

void SampledRun::traces(int64_t begin, int64_t end, bool with_truth,
                        FunctionRef<void(const SampledTrace&)> on_trace) const {
  const double interval_s = plan_.scenario.scrape_interval_s;
  std::vector<SimulatedSpan> spans;
  for (int64_t trace = begin; trace < end;) {
    const int64_t number = std::ranges::upper_bound(traces_before_, trace) - traces_before_.begin() - 1;
    const Interval interval(*this, number);
    std::vector<int64_t> starts_us(traces_before_[number + 1] - traces_before_[number]);
    Random times(mix_keys(seed_, kStartStream, number));
    for (int64_t& start_us : starts_us)
      start_us = plan_.scenario.start_us + to_micros(static_cast<double>(number) * interval_s) +
                 times.below(to_micros(interval_s));
    std::ranges::sort(starts_us);

    std::map<size_t, TrueQuantiles> truths;
    for (; trace < std::min(end, traces_before_[number + 1]); ++trace) {
      Random random(mix_keys(seed_, kTraceStream, trace));
      const size_t api = plan_.draw_api(random);
      spans.clear();
      interval.request(api, random, &spans);
      for (SimulatedSpan& span : spans) span.start_us += starts_us[trace - traces_before_[number]];
      if (with_truth && !truths.contains(api)) truths[api] = interval.true_quantiles_ms(api);
      on_trace({trace, spans, with_truth ? truths[api] : TrueQuantiles{}});
    }
  }
}

void SampledRun::scrapes(int64_t begin, int64_t end,
                         FunctionRef<void(size_t, const Scrape&)> on_scrape) const {
  const Scenario& scenario = plan_.scenario;
  for (int64_t number = begin; number < end; ++number) {
    const Interval interval(*this, number);
    const int64_t time_us =
        scenario.start_us + to_micros(static_cast<double>(number + 1) * scenario.scrape_interval_s);
    Random random(mix_keys(seed_, kNoiseStream, number));
    for (size_t service = 0; service < scenario.services.size(); ++service) {
      if (scenario.services[service].monitored) on_scrape(service, interval.scrape(service, time_us, random));
    }
  }
}

TrueQuantiles SampledRun::true_quantiles_ms(size_t api, int64_t time_us) const {
  const int64_t elapsed_us = time_us - plan_.scenario.start_us;
  const int64_t number = elapsed_us / to_micros(plan_.scenario.scrape_interval_s);
  require(elapsed_us >= 0 && number < intervals(), "{} is outside the run", format_time(time_us));
  require(api < plan_.apis.size(), "the scenario has no API number {}", api);
  return Interval(*this, number).true_quantiles_ms(api);
}

}  // namespace tailgrad
