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

}  // namespace

Option InputFlags::traces_option(bool required) {
  return {"TRACES", &traces, "Jaeger JSON or CSV: files, folders or archives, compressed or not", required};
}

Option InputFlags::metrics_option() {
  return {"--metrics", &metrics, "Prometheus range replies or CSV: files, folders or archives"};
}

Traces InputFlags::load_traces() const {
  ProgressBar bar("Reading traces");
  return read_traces(traces, listener_for(bar));
}

Metrics InputFlags::load_metrics(const std::vector<std::string>& services) const {
  ProgressBar bar("Reading metrics");
  return read_metrics(metrics, services, listener_for(bar));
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
