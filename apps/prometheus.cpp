#include "apps/prometheus.h"

#include <ranges>

namespace tailgrad {
namespace {

std::string label_value(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return quoted + '"';
}

}  // namespace

std::string as_prometheus(const pert::Outlook& outlook, std::span<const double> levels) {
  constexpr std::string_view kName = "tailgrad_predicted_latency_seconds";
  std::string text =
      fmt::format("# HELP {0} The latency that tailgrad predicts for an API.\n# TYPE {0} summary\n", kName);
  for (const pert::Outlook::Api& api : outlook.apis) {
    for (const auto [level, ms] : std::views::zip(levels, api.quantiles_ms)) {
      text += fmt::format("{}{{service={},operation={},quantile=\"{}\"}} {:.6g}\n", kName,
                          label_value(api.service), label_value(api.operation), level, ms / 1000);
    }
  }
  return text;
}

}  // namespace tailgrad
