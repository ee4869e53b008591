#pragma once

#include <string>
#include <vector>

#include "apps/command_line.h"
#include "graph/metrics.h"
#include "graph/traces.h"

namespace tailgrad {

// The TRACES... and --metrics of a command, and their reading with a progress bar and warnings.
struct InputFlags {
  std::vector<std::string> traces;
  std::vector<std::string> metrics;
  std::string columns;

  Option traces_option(bool required = true);
  Option metrics_option();
  Option columns_option();

  std::vector<std::string> paths() const;
  Traces load_traces() const;
  // Empty without --metrics.
  Metrics load_metrics(const std::vector<std::string>& services) const;
  // Also fails if the metrics say nothing about these traces.
  Metrics load_metrics(const Traces& loaded) const;
  void require_overlap(const Metrics& loaded_metrics, const Traces& loaded) const;
};

void warn_of_dropped(const Traces& traces);

}  // namespace tailgrad
