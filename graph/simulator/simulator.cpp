#include "graph/simulator/simulator.h"

#include "base/error.h"
#include "base/random.h"
#include "graph/simulator/arrivals.h"
#include "graph/simulator/conditions.h"
#include "graph/simulator/sampled.h"
#include "graph/simulator/shared_cores.h"

namespace tailgrad {
namespace {

constexpr double kBackgroundJobS = 0.005;
constexpr size_t kMostJobs = 1'000'000;  // At one server.
constexpr double kMostEventRequests = 5e7;
constexpr double kMostHeldScrapes = 5e7;

// Items that keep their numbers, which are used again once freed.
template <class Item>
class Pool {
 public:
  int32_t add(Item item) {
    if (free_.empty()) {
      free_.push_back(static_cast<int32_t>(items_.size()));
      items_.emplace_back();
    }
    const int32_t number = free_.back();
    free_.pop_back();
    items_[number] = std::move(item);
    return number;
  }
  void release(int32_t number) { free_.push_back(number); }
  Item& operator[](int32_t number) { return items_[number]; }
  bool empty() const { return free_.size() == items_.size(); }

 private:
  std::vector<Item> items_;
  std::vector<int32_t> free_;
};

class Simulator {
 public:
  Simulator(const Scenario& scenario, int64_t traces, uint64_t seed, OnTrace on_trace)
      : scenario_(scenario),
        plan_(scenario),
        seed_(seed),
        arrivals_(draw_arrivals(scenario, traces, mix_keys(seed, 0))),
        random_(mix_keys(seed, 1)),
        on_trace_(on_trace),
        reported_busy_(scenario.services.size()),
        result_{std::ssize(arrivals_), std::vector<std::vector<Scrape>>(scenario.services.size())} {
    for (const CallPlan::Server& server : plan_.servers)
      servers_.push_back({SharedCores(scenario.services[server.service].cores)});
  }

  Simulation run() {
    schedule(0, Kind::kScrape, 0);
    schedule(arrivals_[0].time_s, Kind::kArrival, 0);
    while (next_arrival_ < arrivals_.size() || !calls_.empty()) {
      const Event event = events_.top();
      events_.pop();
      now_ = event.time;
      switch (event.kind) {
        case Kind::kArrival: arrive(); break;
        case Kind::kCallReceived: begin_call(event.subject); break;
        case Kind::kWorkDone: finish_work(event); break;
        case Kind::kReplyReceived: end_wait(event.subject, waits_[event.subject].fails); break;
        case Kind::kTimeout: end_wait(event.subject, true); break;
        case Kind::kBackground: begin_background(event.subject); break;
        case Kind::kScrape: scrape(); break;
      }
    }
    return std::move(result_);
  }

 private:
  enum class Kind : uint8_t {
    kArrival,
    kCallReceived,
    kWorkDone,
    kReplyReceived,
    kTimeout,
    kBackground,
    kScrape
  };

  struct Event {
    double time;
    int64_t order;  // Of scheduling, which breaks ties.
    Kind kind;
    int32_t subject;  // A call, a wait or a server.

    bool operator>(const Event& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  struct Server {
    SharedCores cores;
    int64_t valid_finish = -1;  // The order of its latest kWorkDone. Earlier ones are void.
  };

  struct ActiveCall {
    const CallPlan::Call* planned = nullptr;
    int32_t wait = -1;
    int32_t trace = -1;
    int32_t span = -1;
    size_t next_stage = 0;
    int replies_due = 0;
    CallPlan::Route route;
  };

  // A caller's wait for one attempt, which its reply or its timeout ends.
  struct Wait {
    const CallPlan::Call* planned = nullptr;
    int32_t caller = -1;  // Until it ends.
    int retries_left = 0;
    bool fails = false;
    int events_due = 0;
  };

  struct ActiveTrace {
    std::vector<SimulatedSpan> spans;
    int open_spans = 0;
  };

  int64_t now_us() const { return scenario_.start_us + to_micros(now_); }

  int64_t schedule(double time, Kind kind, int32_t subject) {
    events_.push({time, scheduled_, kind, subject});
    return scheduled_++;
  }

  void schedule_finish(int32_t server) {
    const SharedCores& cores = servers_[server].cores;
    if (cores.job_count() == 0) return;
    servers_[server].valid_finish = schedule(cores.next_finish(), Kind::kWorkDone, server);
  }

  void arrive() {
    const int32_t trace = arrivals_[next_arrival_].traced ? traces_.add({}) : -1;
    if (++next_arrival_ < arrivals_.size()) schedule(arrivals_[next_arrival_].time_s, Kind::kArrival, 0);
    begin_call(open_call(plan_.apis[plan_.draw_api(random_)], trace, -1));
  }

  int32_t open_call(const CallPlan::Call& planned, int32_t trace, int32_t parent_span) {
    ActiveCall call{.planned = &planned, .trace = trace, .route = plan_.draw_route(planned, random_)};
    if (trace >= 0) {
      call.span = static_cast<int32_t>(traces_[trace].spans.size());
      traces_[trace].spans.push_back(plan_.span(planned, call.route, parent_span));
      ++traces_[trace].open_spans;
    }
    return calls_.add(call);
  }

  void begin_call(int32_t number) {
    const ActiveCall& call = calls_[number];
    if (call.trace >= 0) traces_[call.trace].spans[call.span].start_us = now_us();
    begin_work(number);
  }

  void begin_work(int32_t number) {
    const ActiveCall& call = calls_[number];
    const int32_t server = call.route.server;
    const Scenario::Service& service = scenario_.services[call.planned->service];
    const double busy =
        std::min(static_cast<double>(servers_[server].cores.job_count()) / service.cores, 1.0);
    const double slowness = plan_.servers[server].slowness * (1 + service.contention * busy);
    add_job(server, number,
            call.planned->slice_s * luck(random_, kWorkSpread) * conditions_[call.planned->service].slowness *
                slowness);
  }

  void add_job(int32_t server, int32_t call, double work_s) {
    SharedCores& cores = servers_[server].cores;
    require(cores.job_count() < kMostJobs, "'{}' is overloaded: {} calls wait for its cores",
            scenario_.services[plan_.servers[server].service].name, kMostJobs);
    cores.advance(now_);
    cores.add(call, work_s);
    schedule_finish(server);
  }

  void finish_work(const Event& event) {
    Server& server = servers_[event.subject];
    if (event.order != server.valid_finish) return;
    server.cores.advance(now_);
    const int32_t number = server.cores.take_finished();
    schedule_finish(event.subject);
    if (number < 0) return;
    if (calls_[number].next_stage < calls_[number].planned->stages.size()) {
      send_stage(number);
    } else {
      end_call(number);
    }
  }

  void send_stage(int32_t number) {
    double sent = now_;
    for (const CallPlan::Call& callee : calls_[number].planned->stages[calls_[number].next_stage++]) {
      if (!happens(random_, call_probability(callee, conditions_))) continue;
      send(callee, number, callee.step->retries, sent);
      sent += kSendGapS;
      if (!callee.step->detached) ++calls_[number].replies_due;
    }
    if (calls_[number].replies_due == 0) begin_work(number);
  }

  void send(const CallPlan::Call& callee, int32_t caller, int retries, double time) {
    const int32_t opened = open_call(callee, calls_[caller].trace, calls_[caller].span);
    schedule(time + calls_[opened].route.request_s, Kind::kCallReceived, opened);
    if (callee.step->detached) return;
    const bool timed = callee.step->timeout_ms > 0;
    const bool fails = happens(random_, conditions_[callee.service].errors);
    calls_[opened].wait = waits_.add({&callee, caller, retries, fails, timed ? 2 : 1});
    if (timed) schedule(time + callee.step->timeout_ms / 1000, Kind::kTimeout, calls_[opened].wait);
  }

  void end_wait(int32_t number, bool failed) {
    const Wait wait = waits_[number];
    waits_[number].caller = -1;
    if (--waits_[number].events_due == 0) waits_.release(number);
    if (wait.caller < 0) return;
    if (failed && wait.retries_left > 0) return send(*wait.planned, wait.caller, wait.retries_left - 1, now_);
    if (--calls_[wait.caller].replies_due == 0) begin_work(wait.caller);
  }

  void end_call(int32_t number) {
    const ActiveCall call = calls_[number];
    calls_.release(number);
    if (call.wait >= 0) schedule(now_ + call.route.reply_s, Kind::kReplyReceived, call.wait);
    if (call.trace < 0) return;
    ActiveTrace& trace = traces_[call.trace];
    trace.spans[call.span].duration_us = now_us() - trace.spans[call.span].start_us;
    if (--trace.open_spans > 0) return;
    on_trace_(trace.spans);
    traces_.release(call.trace);
  }

  void schedule_background(int32_t server) {
    const double cores = conditions_[plan_.servers[server].service].background_cores;
    if (cores == 0) return;
    const double time = now_ + random_.exponential(kBackgroundJobS / cores);
    if (time < next_scrape_) schedule(time, Kind::kBackground, server);
  }

  void begin_background(int32_t server) {
    add_job(server, -1, kBackgroundJobS);
    schedule_background(server);
  }

  // Ends an interval, and begins the next with new conditions.
  void scrape() {
    for (size_t number = 0; number < scenario_.services.size(); ++number) {
      double busy = 0;
      for (const int32_t server : plan_.servers_of(number)) {
        servers_[server].cores.advance(now_);
        busy += servers_[server].cores.busy_core_seconds();
      }
      if (now_ == 0 || !scenario_.services[number].monitored) continue;
      const double cores = (busy - std::exchange(reported_busy_[number], busy)) / scenario_.scrape_interval_s;
      result_.scrapes[number].push_back(
          {now_us(), cores / plan_.total_cores(number), conditions_[number].memory});
    }
    result_.last_scrape_us = now_us();
    conditions_ = conditions_at(plan_, now_, static_cast<double>(next_arrival_), seed_);
    next_scrape_ = now_ + scenario_.scrape_interval_s;
    schedule(next_scrape_, Kind::kScrape, 0);
    for (int32_t server = 0; server < std::ssize(servers_); ++server) schedule_background(server);
  }

  const Scenario& scenario_;
  CallPlan plan_;
  uint64_t seed_;
  std::vector<Arrival> arrivals_;
  Random random_;
  OnTrace on_trace_;
  std::vector<Server> servers_;
  std::vector<Condition> conditions_;
  std::vector<double> reported_busy_;
  Pool<ActiveCall> calls_;
  Pool<Wait> waits_;
  Pool<ActiveTrace> traces_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  int64_t scheduled_ = 0;
  size_t next_arrival_ = 0;
  double now_ = 0;
  double next_scrape_ = 0;
  Simulation result_;
};

Simulation simulate_sampled(const Scenario& scenario, int64_t traces, uint64_t seed, OnTrace on_trace) {
  const SampledRun run(scenario, traces, seed);
  run.traces(0, traces, false, [&](const SampledTrace& trace) { on_trace(trace.spans); });
  Simulation result{run.requests(), std::vector<std::vector<Scrape>>(scenario.services.size())};
  run.scrapes(0, run.intervals(), [&](size_t service, const Scrape& scrape) {
    result.scrapes[service].push_back(scrape);
    result.last_scrape_us = scrape.time_us;
  });
  return result;
}

}  // namespace

Simulation simulate(const Scenario& scenario, int64_t traces, uint64_t seed, OnTrace on_trace) {
  require(traces > 0, "a simulation needs at least one trace");
  if (scenario.engine == Scenario::Engine::kSampled)
    return simulate_sampled(scenario, traces, seed, on_trace);
  const double seconds =
      std::max(scenario.duration_s, kUntracedIntervals * scenario.scrape_interval_s +
                                        static_cast<double>(traces) / scenario.requests_per_s);
  const double scrapes = seconds / scenario.scrape_interval_s * static_cast<double>(scenario.services.size());
  require(seconds <= kLongestRunS && seconds * scenario.requests_per_s <= kMostEventRequests &&
              scrapes <= kMostHeldScrapes,
          "the run would have {:.0f} seconds, {:.0f} requests and {:.0f} readings, and the event engine's "
          "limits are {:.0f}, {:.0f} and {:.0f}: shorten it, or use the sampled engine",
          seconds, seconds * scenario.requests_per_s, scrapes, kLongestRunS, kMostEventRequests,
          kMostHeldScrapes);
  return Simulator(scenario, traces, seed, on_trace).run();
}

}  // namespace tailgrad
