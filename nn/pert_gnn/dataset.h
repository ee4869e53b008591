#pragma once

#include "autograd/tensor.h"
#include "base/ranks.h"
#include "nn/pert_gnn/history_features.h"

namespace tailgrad::pert {

// Requests of one API under the same metric readings, which therefore share their graph embedding.
struct Group {
  int32_t api = 0;  // The number of known APIs, for any unknown one.
  int32_t snapshot = 0;
  std::vector<int32_t> requests;
};

// The requests under way, and then how far ahead the question asks.
inline constexpr int64_t kGapInputs = 5;
using Context = std::array<float, kTrafficInputs + kGapInputs>;

// The features of a timeline's questions. The large ones stay on the device.
class Dataset {
 public:
  // No service has a reading in this snapshot.
  static constexpr int32_t kNoMetrics = 0;

  // What differs from request to request and is small enough to upload with a batch.
  struct Row {
    int32_t api;
    int32_t snapshot;
    float hours;         // The t of Eq. 8.
    float target;        // The latency, as the network should predict it.
    float blind_target;  // The same, where training hides the history.
    float ceiling;       // Of the target. See HistoryFeatures.
    float log_target;    // Its logarithm, on its API's own scale.
    bool stale;
    Context context;
    Scale scale;  // From the latency, or its logarithm, to the target.
  };

  Dataset(const Timeline& timeline, const Metrics& metrics, const Schema& schema, const Settings& settings,
          TensorOptions options, const Ranks& ranks = Ranks::alone());

  const std::vector<Row>& rows() const { return rows_; }
  Range everything() const { return {0, std::ssize(rows_)}; }
  // In order of their first requests.
  std::vector<Group> groups(Range range) const;
  // The API's rolling quantile on the scale of the target, or NaN.
  double rolling(int64_t request, size_t level) const;

  // [requests + 1, steps, inputs], where the last has no history.
  const Tensor& history() const { return history_; }
  // R_t of Eq. 1: [snapshots * (1 + measured services), features * reading_width()]. Each snapshot starts
  // with a row for the services that have no metrics.
  const Tensor& readings() const { return readings_; }
  int32_t snapshot_count() const { return snapshot_count_; }

  // Undoes the scaling of a request's target. The result is positive.
  double milliseconds(int64_t request, double prediction) const;

 private:
  void add_readings(const Timeline& timeline, const Metrics& metrics, const Schema& schema,
                    const Settings& settings, TensorOptions options, const Ranks& ranks);

  std::vector<Row> rows_;
  std::vector<float> rolling_;
  Tensor history_, readings_;
  int32_t snapshot_count_ = 1;
  bool log_latency_;
};

}  // namespace tailgrad::pert
