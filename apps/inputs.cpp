#include "apps/inputs.h"

#include "apps/printing.h"
#include "apps/progress.h"
#include "base/error.h"
#include "graph/read.h"
#include "graph/summary.h"

namespace tailgrad {
namespace {

ReadListener listener_for(ProgressBar& bar) {
  ReadListener listener;
  listener.warning = [&bar](const std::string& message) {
    bar.erase();
    warn(message);
  };
  if (bar.enabled()) {
    listener.progress = [&bar](int64_t done, int64_t total) {
      bar.update(total > 0 ? static_cast<double>(done) / static_cast<double>(total) : 0);
    };
  }
  return listener;
}

ColumnNames parse_columns(std::string_view text) {
  ColumnNames columns;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find(','));
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0 || equals + 1 == pair.size())
      throw UsageError(fmt::format("--columns: '{}' is not a pair such as trace_id=Request", pair));
    columns.emplace_back(pair.substr(0, equals), pair.substr(equals + 1));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
  }
  return columns;
}

}  // namespace

Option InputFlags::traces_option(bool required) {
  return {"TRACES", &traces,
          "Jaeger, OTLP, Tempo, Zipkin or CSV: files, folders or archives, compressed or not", required};
}

Option InputFlags::metrics_option() {
  return {"--metrics", &metrics,
          "Prometheus range replies, Grafana exports or CSV: files, folders or archives"};
}

Option InputFlags::columns_option() {
  return {"--columns", &columns, "What a CSV calls its columns, such as trace_id=Request,duration_ms=Took"};
}

std::vector<std::string> InputFlags::paths() const {
  std::vector<std::string> all = traces;
  all.append_range(metrics);
  return all;
}

Traces InputFlags::load_traces() const {
  ProgressBar bar("Reading traces");
  return read_traces(traces, listener_for(bar), parse_columns(columns));
}

Metrics InputFlags::load_metrics(const std::vector<std::string>& services) const {
  ProgressBar bar("Reading metrics");
  return read_metrics(metrics, services, listener_for(bar), parse_columns(columns));
}

Metrics InputFlags::load_metrics(const Traces& loaded) const {
  Metrics result = load_metrics(loaded.catalog.services);
  require_overlap(result, loaded);
  return result;
}

void InputFlags::require_overlap(const Metrics& loaded_metrics, const Traces& loaded) const try {
  tailgrad::require_overlap(loaded_metrics, loaded);
} catch (const Error& error) {
  fail("{}: {}", describe_paths(metrics), error.what());
}

void warn_of_dropped(const Traces& traces) {
  if (!traces.dropped.empty()) warn("traces were dropped: " + describe_counts(traces.dropped));
}

}  // namespace tailgrad
