#include "nn/pert_gnn/settings.h"

#include <algorithm>

#include "base/error.h"

namespace tailgrad::pert {

Settings paper_settings() {
  return {.encoder = Encoder::kSat,
          .heads = 4,
          .layers = 2,
          .walk_steps = 8,
          .history = HistoryKind::kWindows,
          .time_needs_days = 0,
          .log_latency = false,
          .calibrates = false,
          .forecast_share = 0,
          .learning_rate = 2e-3,
          .weight_decay = 0,
          .average_epochs = 0,
          .dropout = 0.2,
          .history_dropout = 0,
          .metric_dropout = 0,
          .api_dropout = 0};
}

void check(const Settings& settings) {
  const auto within = [](std::string_view name, double value, double low, double high) {
    require(value >= low && value <= high, "{} must be from {} to {}, not {}", name, low, high, value);
  };
  within("the number of quantiles", static_cast<double>(settings.quantiles.size()), 1, kMaxQuantiles);
  double last = 0;
  for (const double level : settings.quantiles) {
    require(level > 0 && level < 1, "a quantile must lie between 0 and 1, as 0.95 does, and not be {}",
            level);
    require(level > last && quantile_name(level) != quantile_name(last),
            "the quantiles must differ and rise");
    last = level;
  }
  within("alpha", settings.alpha, 0, 1);
  require(settings.alpha == 0 || settings.encoder != Encoder::kDag,
          "the dag encoder needs PERT graphs, so alpha must be 0");
  within("the width", settings.width, 1, 256);
  within("the number of heads", settings.heads, 1, settings.width);
  within("the number of layers", settings.layers, 0, 16);
  within("the number of hops", settings.hops, 0, 8);
  within("the number of random-walk steps", settings.walk_steps, 0, 64);
  within("the number of history windows", settings.windows, 1, 1000);
  within("a history window's seconds", settings.window_s, 1e-3, 1e6);
  within("the share of forecasts", settings.forecast_share, 0, 1);
  within("the number of epochs", settings.epochs, 1, 1e6);
  within("the batch size", settings.batch_size, 1, 1e6);
  within("a group's share of a batch", settings.group_share, 1, 1e6);
}

int64_t batch_size_for(int64_t requests, const Settings& settings) {
  constexpr int64_t kEnoughSteps = 128;
  constexpr int64_t kMostGrowth = 16;
  return settings.batch_size *
         std::clamp<int64_t>(requests / (kEnoughSteps * settings.batch_size), 1, kMostGrowth);
}

std::string quantile_name(double level) { return fmt::format("p{:.8g}", 100 * level); }

}  // namespace tailgrad::pert
