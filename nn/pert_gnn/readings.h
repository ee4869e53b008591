#pragma once

#include <array>
#include <cmath>

#include "base/ranks.h"
#include "nn/pert_gnn/schema.h"

// How a metric's reading reaches the network.
namespace tailgrad::pert {

// Follows a series forwards in time. If it `averages`, it gives the mean of about the last minute, back to
// the last jump.
class SteadyReader {
 public:
  SteadyReader(const MetricSeries& series, bool averages) : left_(series.changes()), averages_(averages) {}

  // From the samples strictly before this time, which must not fall. NaN if there is no reading.
  double before(int64_t time_us);

 private:
  std::span<const MetricSeries::Sample> left_;
  bool averages_;
  MetricSeries::Sample last_{0, NAN};
  double mean_ = NAN;
  double count_ = 0;  // Since the last jump.
  double noise_ = 0;  // The usual distance from one sample to the next.
};

// For each request's drawn span, the log of how many times longer one core would take at its service's
// utilisation than at the usual one.
std::vector<double> drawn_log_slowdowns(std::span<const Request> requests, const Metrics& metrics,
                                        const Schema& schema, bool averages);

// Noise in a reading makes any model underrate its effect, but what looks like noise may be real. This says
// whether the spans' own times follow the averaged CPU readings at least about as closely as the latest.
bool averaging_helps(std::span<const Request> requests, const Metrics& metrics, const Schema& schema);

// A reading for each of the schema's measured services and features, or NaN: [services, features].
using Readings = std::vector<double>;

Readings readings_before(int64_t time_us, const Metrics& metrics, const Schema& schema);
// As if they had been sampled at that time.
Metrics as_metrics(const Readings& readings, int64_t time_us, const Schema& schema);

// The first is its distance from the usual reading. The DAG encoder also gets two laws of queueing, and the
// others a 1 that says that there is a reading. A missing one is all zeros.
using EncodedReading = std::array<float, 3>;

constexpr int64_t reading_width(const Settings& settings) {
  return settings.encoder == Encoder::kDag ? 3 : 2;
}

// For the readings of one series.
class ReadingEncoder {
 public:
  ReadingEncoder(const Scale& scale, double ceiling, const Settings& settings);
  EncodedReading operator()(double value) const;

 private:
  Scale scale_;
  double ceiling_;
  bool for_paths_;
  std::array<double, 2> usual_slowdowns_;
};

// Follows all of a schema's series forwards in time. Ranks and threads share the series.
class SnapshotReader {
 public:
  SnapshotReader(const Metrics& metrics, const Schema& schema, const Settings& settings, const Ranks& ranks);

  // A row of zeros, and then a row of encoded readings for each measured service.
  int64_t snapshot_size() const { return size_; }
  // One for each of these rising times, empty where there is no reading at all. They last until the next
  // call.
  std::vector<std::span<const float>> before(std::span<const int64_t> times_us);

 private:
  struct Series {
    SteadyReader reader;
    ReadingEncoder encode;
    int64_t offset;
  };

  const Ranks& ranks_;
  int64_t width_, size_;
  std::vector<Series> own_;
  std::vector<float> values_;
};

// Whether the metric's name says that it measures the use of processors.
bool is_cpu_use(std::string_view feature);
// And whether it does so as a share or a percentage, for which the laws of queueing hold.
bool is_utilisation(const Schema& schema, size_t feature);

// The value at which a metric is taken to be full, given its highest: 1 for shares, 100 for percentages.
double ceiling_over(double highest);

}  // namespace tailgrad::pert
