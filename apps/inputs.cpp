#include "apps/inputs.h"

#include "apps/printing.h"
#include "apps/progress.h"
#include "base/error.h"
#include "base/files.h"
#include "graph/summary.h"

namespace tailgrad {
namespace {

ReadListener listener_for(ProgressBar& bar, const Ranks& ranks) {
  ReadListener listener;
  if (ranks.own() > 0) return listener;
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

Option InputFlags::spill_option() {
  return {
      "--spill-mib", &spill_mib, "MiB of spans to hold while reading; the rest wait in $TMPDIR or /var/tmp",
      false,         0,          1e9};
}

Option InputFlags::prepared_option() {
  return {"--prepared", &prepared, "Keep what is read in this file, and use it until the inputs change"};
}

std::vector<std::string> InputFlags::paths() const {
  std::vector<std::string> all = traces;
  all.append_range(metrics);
  all.push_back(prepared);
  return all;
}

Traces InputFlags::load_traces(const Ranks& ranks) const {
  ProgressBar bar("Reading traces");
  return read_traces(traces, listener_for(bar, ranks), parse_columns(columns), spill_mib << 20, ranks);
}

Metrics InputFlags::load_metrics(const std::vector<std::string>& services, const Ranks& ranks) const {
  ProgressBar bar("Reading metrics");
  return read_metrics(metrics, services, listener_for(bar, ranks), parse_columns(columns), ranks);
}

Inputs InputFlags::load(const Ranks& ranks) const {
  const bool is_first = ranks.own() == 0;
  std::optional<PreparedFile> file;
  if (!prepared.empty()) {
    auto [found, objection] = file.emplace(prepared, traces, metrics, TAILGRAD_VERSION " " + columns).load();
    if (ranks.agree_on(found ? "found" : "") && found) {
      if (is_first) fmt::print(stderr, "Using the data prepared in {}\n", printable(prepared));
      return std::move(*found);
    }
    if (is_first) require_writable(prepared);
    if (is_first && !objection.empty())
      fmt::print(stderr, "Preparing {} again: {}\n", printable(prepared), objection);
  }
  Inputs inputs{load_traces(ranks)};
  inputs.metrics = load_metrics(inputs.traces.catalog.services, ranks);
  require_overlap(inputs.metrics, inputs.traces);
  if (file && is_first) file->save(inputs);
  return inputs;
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
