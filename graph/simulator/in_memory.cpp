#include "graph/simulator/in_memory.h"

#include "graph/assemble.h"
#include "graph/simulator/simulator.h"

namespace tailgrad {

SimulatedData simulated_data(int64_t traces, double seconds, uint64_t seed) {
  Scenario scenario = built_in_scenario("small-social-network");
  scenario.duration_s = seconds;
  SpanTable table;
  int64_t traced = 0;
  const Simulation simulation = simulate(scenario, traces, seed, [&](std::span<const SimulatedSpan> spans) {
    const std::string trace_id = std::to_string(++traced);
    for (uint64_t id = 0; const SimulatedSpan& span : spans) {
      table.add(trace_id, {++id, span.parent < 0 ? kNoParent : static_cast<uint64_t>(span.parent) + 1,
                           table.operation(span.step->service, span.step->operation), span.start_us,
                           span.duration_us, span.step->detached});
    }
  });

  Metrics::Table metrics;
  for (size_t service = 0; service < scenario.services.size(); ++service) {
    std::vector<MetricSeries::Sample> cpu;
    std::vector<MetricSeries::Sample> memory;
    for (const Scrape& scrape : simulation.scrapes[service]) {
      cpu.push_back({scrape.time_us, scrape.cpu});
      memory.push_back({scrape.time_us, scrape.memory});
    }
    metrics[scenario.services[service].name] = {{"cpu", MetricSeries(cpu)}, {"memory", MetricSeries(memory)}};
  }
  return {assemble_traces({&table, 1}), Metrics(std::move(metrics))};
}

}  // namespace tailgrad
