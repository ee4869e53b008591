#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tailgrad::pert {

enum class Encoder : uint8_t {
  kDag,   // The longest path through the PERT graph.
  kEdge,  // TransformerConv, as in the authors' code.
  kSat,   // The structure-aware transformer of Eq. 12-16.
};

enum class HistoryKind : uint8_t {
  kScales,   // Quantiles of the last few, and the last many, requests of this API and of all.
  kWindows,  // Section 5.1: statistics of this API in windows of equal time.
};

inline constexpr size_t kMaxQuantiles = 32;

// All but the data that decides a model. The values here are the defaults.
struct Settings {
  std::vector<double> quantiles = {0.5, 0.95, 0.99};  // Rising.

  Encoder encoder = Encoder::kDag;
  double alpha = 0;  // Eq. 7: 1 is span graphs alone, and 0 is PERT graphs alone.
  int width = 32;
  int heads = 2;
  int layers = 1;
  int hops = 2;        // The k of Eq. 12-13.
  int walk_steps = 0;  // The width of the random-walk encoding.

  // Eq. 6 is summed exactly for an API whose variants have at most `exact_nodes` in all. Past that, a
  // training step draws about `training_nodes` of them, and predictions use a fixed `prediction_nodes`.
  int exact_nodes = 1000;
  int training_nodes = 250;
  int prediction_nodes = 2000;
  // Nodes cost the DAG encoder little. Its steps draw `exact_nodes`, and its predictions use this many, other
  // than to choose the best epoch.
  int path_prediction_nodes = 32'000;
  // If the variants of all APIs have more nodes than this, an even sample of each API's stands for them.
  int mixture_nodes = 8'000'000;
  // With more operations than this, a step updates only the rows of the operations and services that it uses.
  int dense_rows = 4096;

  HistoryKind history = HistoryKind::kScales;
  int windows = 5;
  double window_s = 5;
  double time_needs_days = 2;  // Less data shows no daily rhythm, so Time2Vec is left out.
  bool log_latency = true;     // Or else the loss is on the latency itself.
  bool calibrates = true;
  double forecast_share = 0.3;  // Of the requests, which training also asks about some time ahead.

  // The ablations. Metrics are read at the graph's nodes, so they go when it does.
  bool uses_time = true;
  bool uses_history = true;  // A trained model may turn this off, and then answers from the rest alone.
  bool uses_metrics = true;
  bool uses_graph = true;

  uint64_t seed = 0;
  int epochs = 50;  // At most.
  int patience = 6;
  int batch_size = 256;  // See batch_size_for().
  int group_share = 16;  // A group's requests are dealt out to steps this many at a time.
  double learning_rate = 3e-3;
  double weight_decay = 0.3;
  double average_epochs = 2;  // The model is a running mean of the weights over about this long.
  double dropout = 0;
  // How often training hides a request's history, a group's metrics, and which API a group is.
  double history_dropout = 0.25;
  double metric_dropout = 0.2;
  double api_dropout = 0.03;
  bool refit = true;

  bool operator==(const Settings&) const = default;
};

// The paper as written.
Settings paper_settings();

// Fails, naming the setting, on a value that no model can have.
void check(const Settings& settings);

// For an epoch of so many requests. Large sets take larger steps, which are less noisy and easier to share.
int64_t batch_size_for(int64_t requests, const Settings& settings);

// Such as p50 or p99.9.
std::string quantile_name(double level);

}  // namespace tailgrad::pert
