#pragma once

#include <string>
#include <vector>

#include "apps/command_line.h"
#include "graph/prepared.h"
#include "graph/read.h"

namespace tailgrad {

// The TRACES... and --metrics of a command, and their reading with a progress bar and warnings.
struct InputFlags {
  std::vector<std::string> traces;
  std::vector<std::string> metrics;
  std::string columns;
  int64_t spill_mib = kUsualSpanBytes >> 20;
  std::string prepared;

  Option traces_option(bool required = true);
  Option metrics_option();
  Option columns_option();
  Option spill_option();
  Option prepared_option();

  std::vector<std::string> paths() const;
  Traces load_traces(const Ranks& ranks = Ranks::alone()) const;
  // Empty without --metrics.
  Metrics load_metrics(const std::vector<std::string>& services, const Ranks& ranks = Ranks::alone()) const;
  // Both, from --prepared if that holds them. Fails if the metrics say nothing about the traces.
  Inputs load(const Ranks& ranks = Ranks::alone()) const;
  void require_overlap(const Metrics& loaded_metrics, const Traces& loaded) const;
};

void warn_of_dropped(const Traces& traces);

}  // namespace tailgrad
