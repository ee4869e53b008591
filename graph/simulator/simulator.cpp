#include "graph/simulator/simulator.h"

#include <unordered_map>

#include "base/error.h"
#include "base/random.h"
#include "graph/simulator/arrivals.h"
#include "graph/simulator/shared_cores.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Step = Scenario::Step;

constexpr double kWorkSpread = 0.45;  // Of the logarithm.
constexpr double kNetworkS = 150e-6;
constexpr double kNetworkSpread = 0.2;
constexpr double kSendGapS = 20e-6;  // Between parallel calls.
constexpr double kBusySpellS = 150;
constexpr double kQuietSpellS = 300;
constexpr double kEmptyHeap = 0.3;  // Shares of a service's memory.
constexpr double kCrowdedHeap = 0.6;
constexpr double kFullHeap = 0.95;
constexpr double kSlowdownWhenFull = 2;
constexpr double kBytesPerJob = 1 << 20;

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
  Simulator(const Scenario& scenario, int64_t traces, uint64_t seed,
            FunctionRef<void(std::span<const SimulatedSpan>)> on_trace)
      : scenario_(scenario),
        arrivals_(draw_arrivals(scenario, traces, mix_keys(seed, 0))),
        random_(mix_keys(seed, 1)),
        on_trace_(on_trace) {
    for (const Scenario::Service& service : scenario.services) {
      const double heap = service.leak_kib > 0 ? random_.uniform(kEmptyHeap, kFullHeap) : kEmptyHeap;
      if (service.background_cores > 0) schedule(0, Kind::kSpell, static_cast<int32_t>(servers_.size()));
      servers_.push_back({&service, SharedCores(service.cores), heap});
    }
    result_ = {std::ssize(arrivals_), std::vector<std::vector<Scrape>>(servers_.size())};
    for (size_t service = 0; service < scenario.services.size(); ++service) add_replicas(service);
    for (const Scenario::Api& api : scenario.apis) place(api.root);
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
        case Kind::kReplyReceived: receive_reply(event.subject); break;
        case Kind::kSpell: change_spell(event.subject); break;
        case Kind::kScrape: scrape(); break;
      }
    }
    return std::move(result_);
  }

 private:
  enum class Kind : uint8_t { kArrival, kCallReceived, kWorkDone, kReplyReceived, kSpell, kScrape };

  struct Event {
    double time;
    int64_t order;  // Of scheduling, which breaks ties.
    Kind kind;
    int32_t subject;  // A call or a server.

    bool operator>(const Event& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  struct Server {
    const Scenario::Service* service;
    SharedCores cores;
    double heap;
    bool in_busy_spell = true;
    int64_t valid_finish = -1;  // The order of its latest kWorkDone. Earlier ones are void.
    const Scenario::Replica* replica = nullptr;
    int32_t next_replica = -1;  // Another server of the same service.
  };

  struct ActiveCall {
    const Step* step = nullptr;
    int32_t server = 0;
    int32_t caller = -1;  // The call that waits for this one.
    int32_t trace = -1;
    int32_t span = -1;
    size_t next_stage = 0;
    int replies_due = 0;
    double request_s = kNetworkS;
    double reply_s = kNetworkS;
  };

  struct ActiveTrace {
    std::vector<SimulatedSpan> spans;
    int open_spans = 0;
  };

  // The service's own server becomes its first replica.
  void add_replicas(size_t last) {
    const Scenario::Service& service = *servers_[last].service;
    for (const Scenario::Replica& replica : service.replicas) {
      if (servers_[last].replica != nullptr) {
        servers_[last].next_replica = static_cast<int32_t>(servers_.size());
        last = servers_.size();
        servers_.push_back({&service, SharedCores(service.cores), kEmptyHeap});
      }
      servers_[last].replica = &replica;
    }
  }

  // Weighted random load balancing.
  void choose_replica(ActiveCall& call) {
    double total = 0;
    for (const Scenario::Replica& replica : servers_[call.server].service->replicas) total += replica.weight;
    for (double draw = random_.uniform(0, total); servers_[call.server].next_replica >= 0;
         call.server = servers_[call.server].next_replica) {
      draw -= servers_[call.server].replica->weight;
      if (draw < 0) break;
    }
    const double mean_s = servers_[call.server].replica->network_ms / 1000;
    call.request_s += mean_s * luck(kNetworkSpread);
    call.reply_s += mean_s * luck(kNetworkSpread);
  }

  // Log-normal, with the mean 1.
  double luck(double spread) { return std::exp(spread * (random_.normal() - spread / 2)); }

  void place(const Step& step) {
    const auto service = std::ranges::find(scenario_.services, step.service, &Scenario::Service::name);
    require(service != scenario_.services.end(), "the scenario calls '{}', which is not one of its services",
            step.service);
    server_of_[&step] = static_cast<int32_t>(service - scenario_.services.begin());
    for (const auto& stage : step.stages) {
      for (const Step& callee : stage) place(callee);
    }
  }

  int64_t now_us() const { return scenario_.start_us + std::llround(now_ * kMicrosPerSecond); }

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
    auto api = scenario_.apis.begin();
    for (double draw = random_.uniform(); draw >= api->share && api + 1 != scenario_.apis.end(); ++api)
      draw -= api->share;
    begin_call(open_call(api->root, -1, trace, -1));
  }

  int32_t open_call(const Step& step, int32_t caller, int32_t trace, int32_t parent_span) {
    ActiveCall call{&step, server_of_.at(&step), step.detached ? -1 : caller, trace};
    const bool balanced = servers_[call.server].replica != nullptr;
    if (balanced) choose_replica(call);
    if (trace >= 0) {
      call.span = static_cast<int32_t>(traces_[trace].spans.size());
      traces_[trace].spans.push_back({&step, parent_span, 0, 0, servers_[call.server].replica,
                                      std::llround(call.request_s * kMicrosPerSecond),
                                      std::llround(call.reply_s * kMicrosPerSecond)});
      ++traces_[trace].open_spans;
    }
    return calls_.add(call);
  }

  void begin_call(int32_t number) {
    const ActiveCall& call = calls_[number];
    if (call.trace >= 0) traces_[call.trace].spans[call.span].start_us = now_us();
    Server& server = servers_[call.server];
    server.heap += server.service->leak_kib / (1024 * server.service->memory_mib);
    if (server.heap > kFullHeap) server.heap = kEmptyHeap;
    begin_work(number);
  }

  void begin_work(int32_t number) {
    const ActiveCall& call = calls_[number];
    Server& server = servers_[call.server];
    const double mean_s = call.step->work_ms / 1000 / static_cast<double>(call.step->stages.size() + 1);
    const double crowding = std::max(server.heap - kCrowdedHeap, 0.0) / (kFullHeap - kCrowdedHeap);
    const double busy = std::min(static_cast<double>(server.cores.job_count()) / server.service->cores, 1.0);
    const double slowness =
        (server.replica != nullptr ? server.replica->slowness : 1) * (1 + server.service->contention * busy);
    server.cores.advance(now_);
    server.cores.add(number,
                     mean_s * luck(kWorkSpread) * std::lerp(1.0, kSlowdownWhenFull, crowding) * slowness);
    schedule_finish(call.server);
  }

  void finish_work(const Event& event) {
    Server& server = servers_[event.subject];
    if (event.order != server.valid_finish) return;
    server.cores.advance(now_);
    const int32_t number = server.cores.take_finished();
    schedule_finish(event.subject);
    if (calls_[number].next_stage < calls_[number].step->stages.size()) {
      send_stage(number);
    } else {
      end_call(number);
    }
  }

  void send_stage(int32_t number) {
    const ActiveCall call = calls_[number];  // A copy, as opening calls moves the pool.
    double received = now_ + kNetworkS;
    for (const Step& callee : call.step->stages[call.next_stage]) {
      if (callee.probability < 1 && random_.uniform() >= callee.probability) continue;
      const int32_t opened = open_call(callee, number, call.trace, call.span);
      schedule(received + (calls_[opened].request_s - kNetworkS), Kind::kCallReceived, opened);
      received += kSendGapS;
      if (!callee.detached) ++calls_[number].replies_due;
    }
    ++calls_[number].next_stage;
    if (calls_[number].replies_due == 0) begin_work(number);
  }

  void receive_reply(int32_t number) {
    if (--calls_[number].replies_due == 0) begin_work(number);
  }

  void end_call(int32_t number) {
    const ActiveCall call = calls_[number];
    calls_.release(number);
    if (call.caller >= 0) schedule(now_ + call.reply_s, Kind::kReplyReceived, call.caller);
    if (call.trace < 0) return;
    ActiveTrace& trace = traces_[call.trace];
    trace.spans[call.span].duration_us = now_us() - trace.spans[call.span].start_us;
    if (--trace.open_spans > 0) return;
    on_trace_(trace.spans);
    traces_.release(call.trace);
  }

  void change_spell(int32_t number) {
    Server& server = servers_[number];
    server.in_busy_spell = !server.in_busy_spell;
    server.cores.advance(now_);
    server.cores.set_background(
        server.in_busy_spell ? server.service->background_cores * random_.uniform(0.4, 1) : 0);
    schedule_finish(number);
    schedule(now_ + random_.exponential(server.in_busy_spell ? kBusySpellS : kQuietSpellS), Kind::kSpell,
             number);
  }

  void scrape() {
    for (size_t number = 0; number < result_.scrapes.size(); ++number) {
      Server& server = servers_[number];
      server.cores.advance(now_);
      const double memory_bytes = server.heap * server.service->memory_mib * (1 << 20) +
                                  kBytesPerJob * static_cast<double>(server.cores.job_count());
      result_.scrapes[number].push_back({now_us(), server.cores.busy_core_seconds(), memory_bytes});
    }
    schedule(now_ + scenario_.scrape_interval_s, Kind::kScrape, 0);
  }

  const Scenario& scenario_;
  std::vector<Arrival> arrivals_;
  Random random_;
  FunctionRef<void(std::span<const SimulatedSpan>)> on_trace_;
  std::vector<Server> servers_;
  std::unordered_map<const Step*, int32_t> server_of_;
  Pool<ActiveCall> calls_;
  Pool<ActiveTrace> traces_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  int64_t scheduled_ = 0;
  size_t next_arrival_ = 0;
  double now_ = 0;
  Simulation result_;
};

}  // namespace

Simulation simulate(const Scenario& scenario, int64_t traces, uint64_t seed,
                    FunctionRef<void(std::span<const SimulatedSpan>)> on_trace) {
  require(traces > 0, "a simulation needs at least one trace");
  return Simulator(scenario, traces, seed, on_trace).run();
}

}  // namespace tailgrad
