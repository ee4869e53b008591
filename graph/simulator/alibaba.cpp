#include "graph/simulator/alibaba.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/simulator/call_plan.h"

namespace tailgrad {
namespace {

constexpr int kAlibabaApis = 65;
constexpr size_t kAlibabaServices = 20'000;
constexpr size_t kAlibabaMonitored = 1300;
constexpr int kRareBranchSpans = 12;
constexpr double kRareBranchProbability = 0.002;

// An API is a usual tree of calls, in which a few are optional or parallel, and many rare branches. Those
// hold most of the services, and give the variants their long tail.
class AlibabaBuilder {
 public:
  Scenario build() && {
    std::vector<Tree> trees;
    for (int api = 0; api < kAlibabaApis; ++api) trees.push_back(usual_tree(api));
    for (size_t api = 0; scenario_.services.size() < kAlibabaServices; ++api)
      add_rare_branch(trees[api % trees.size()]);
    for (const Tree& tree : trees)
      scenario_.apis.push_back({1 / static_cast<double>(scenario_.apis.size() + 1), nested(tree, 0)});
    provision();
    return std::move(scenario_);
  }

 private:
  struct Node {
    Scenario::Step step;
    size_t parent = 0;
    bool is_rare = false;
    bool joins_stage = false;  // It runs beside the call before it.
  };
  using Tree = std::vector<Node>;

  static double rounded(double value) { return std::round(value * 100) / 100; }

  Scenario::Step step_on(size_t service) {
    constexpr const char* kParadigms[] = {"rpc", "rpc", "db", "mc", "http"};
    return {scenario_.services[service].name, kParadigms[service % std::size(kParadigms)],
            rounded(std::clamp(0.7 * luck(random_, 1.3), 0.05, 12.0))};
  }

  Scenario::Step step_on_new_service(bool monitored) {
    const size_t service = scenario_.services.size();
    scenario_.services.push_back({.name = fmt::format("ms-{}", service), .monitored = monitored});
    if (monitored) monitored_.push_back(service);
    return step_on(service);
  }

  Scenario::Step usual_step() {
    const double draw = random_.uniform();
    if (draw < 0.22) return step_on_new_service(false);
    if (draw < 0.78 && monitored_.size() < kAlibabaMonitored) return step_on_new_service(true);
    // A few services are called by many APIs.
    return step_on(monitored_[static_cast<size_t>(std::pow(random_.uniform(), 3) *
                                                  static_cast<double>(monitored_.size()))]);
  }

  Tree usual_tree(int api) {
    Tree tree = {{step_on_new_service(true)}};
    tree[0].step.operation = fmt::format("api-{}", api + 1);
    const int64_t spans = 20 + (api * 17 + 20) % 41;
    while (std::ssize(tree) < spans)
      tree.push_back({usual_step(), static_cast<size_t>(random_.below(std::ssize(tree)))});

    std::vector<size_t> leaves;
    std::vector<size_t> later_siblings;
    for (size_t node = 1; node < tree.size(); ++node) {
      if (!std::ranges::contains(tree, node, &Node::parent)) leaves.push_back(node);
      if (std::ranges::contains(std::span(tree).subspan(1, node - 1), tree[node].parent, &Node::parent))
        later_siblings.push_back(node);
    }
    random_.shuffle(leaves);
    random_.shuffle(later_siblings);
    for (const size_t node : later_siblings | std::views::take(3 + api % 2)) tree[node].joins_stage = true;
    for (const size_t node : leaves | std::views::take(api < 4 ? 8 : 4 + api % 3))
      tree[node].step.probability = rounded(random_.uniform(0.1, 0.9));
    tree[leaves.back()].step.timeout_ms = 100;
    tree[leaves.back()].step.retries = 1;
    if (api % 4 == 1) {
      tree.push_back({usual_step()});
      tree.back().step.operation = "mq";
      tree.back().step.detached = true;
    }
    return tree;
  }

  void add_rare_branch(Tree& tree) {
    const size_t top = tree.size();
    const int64_t usual = std::ranges::count(tree, false, &Node::is_rare);
    tree.push_back({step_on_new_service(false), static_cast<size_t>(random_.below(usual / 2)), true});
    tree.back().step.probability = kRareBranchProbability;
    while (tree.size() < top + kRareBranchSpans && scenario_.services.size() < kAlibabaServices)
      tree.push_back(
          {step_on_new_service(false), top + random_.below(static_cast<int64_t>(tree.size() - top)), true});
  }

  static Scenario::Step nested(const Tree& tree, size_t node) {
    Scenario::Step step = tree[node].step;
    for (size_t child = node + 1; child < tree.size(); ++child) {
      if (tree[child].parent != node) continue;
      if (!tree[child].joins_stage) step.stages.emplace_back();
      step.stages.back().push_back(nested(tree, child));
    }
    return step;
  }

  // Gives each service the cores for its calls, and the monitored ones other callers and faults.
  void provision() {
    std::map<std::string_view, double> demands;
    const auto add = [&](this const auto& self, const Scenario::Step& step, double rate) -> void {
      demands[step.service] += rate * step.probability * step.work_ms / 1000;
      for (const Scenario::Step& callee : step.stages | std::views::join)
        self(callee, rate * step.probability);
    };
    const CallPlan plan(scenario_);
    for (size_t api = 0; api < plan.apis.size(); ++api)
      add(scenario_.apis[api].root, scenario_.requests_per_s * plan.api_shares[api]);
    for (Scenario::Service& service : scenario_.services) {
      const double utilisation = random_.uniform(0.22, 0.42);
      service.cores = std::ceil(demands[service.name] / utilisation);
      if (!service.monitored) continue;
      service.contention = 0.5;
      service.background_cores = rounded(utilisation * service.cores - demands[service.name]);
      service.faults = {
          {.duration_s = 900, .every_s = 3 * 3600, .background_cores = rounded(0.35 * service.cores)}};
      if (happens(random_, 0.3))
        service.faults.push_back({.duration_s = 600, .every_s = 4 * 3600, .slowness = 2, .errors = 0.1});
      if (happens(random_, 0.1)) service.leak_kib = 0.5;
    }
  }

  Random random_{2021};
  std::vector<size_t> monitored_;
  Scenario scenario_ = {.start_us = parse_time("2024-03-04T08:00:00Z"),
                        .duration_s = 12 * 3600,
                        .requests_per_s = 1000,
                        .rhythm = {60, 90, 125, 140, 115, 85, 75, 90, 120, 135, 110, 75},
                        .load_period_s = 12 * 3600,
                        .scrape_interval_s = 30,
                        .default_traces = 175'000,
                        .load_drift = 0.08,
                        .load_drift_s = 900,
                        .engine = Scenario::Engine::kSampled};
};

}  // namespace

Scenario alibaba_scenario() { return AlibabaBuilder().build(); }

}  // namespace tailgrad
