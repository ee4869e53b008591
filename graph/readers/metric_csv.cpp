// Tables of metrics. A row names its service, or each column does, as in Grafana's exports. A feature is a
// column, or is named in the row beside one value.

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/readers/csv_piece.h"
#include "graph/readers/labels.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

const std::initializer_list<std::string_view> kTimeKeys = {"time", "timestamp", "datetime", "timeutc",
                                                           "date"};

bool has_time(const CsvHeader& header) {
  return std::ranges::any_of(kTimeKeys, [&](std::string_view key) { return header.has(key); });
}

class MetricRows {
 public:
  MetricRows(const Piece& piece, Workspace& workspace)
      : piece_(piece), header_(*piece.header), workspace_(workspace) {
    if (header_.has("value")) {
      legend_ = service_.index < 0 ? header_.find({"series", "metric", "name"}) : -1;
      feature_ =
          service_.index < 0 ? -1 : header_.find({"metric", "metrics", "metricname", "kpiname", "name"});
    }
    std::set<std::string> names;
    for (int column = 0; column < std::ssize(header_.names); ++column) {
      if (!holds_values(column)) continue;
      require(is_utf8(header_.names[column]), "the header is not UTF-8: save the file as CSV UTF-8");
      // Grafana gives a service's pods one name if the legend asks for it.
      require(service_.index < 0 || names.insert(feature_in_header(column)).second,
              "the header has the column '{}' twice", feature_in_header(column));
      values_.push_back(column);
    }
    require(!values_.empty() || service_.index < 0, "no column beside time and service holds numbers");
  }

  int64_t read() {
    if (values_.empty()) return 0;
    int64_t samples = 0;
    const size_t needed = 1 + std::max({time_, service_.index, instance_, legend_, feature_, values_.back()});
    for_each_row(piece_, needed, [&](Cells cells) {
      read_time(cells);
      const size_t first = first_series_of(cells);
      for (size_t value = 0; value < values_.size(); ++value) {
        const std::string_view cell = cells[values_[value]];
        const auto [number, scale] = split_unit(cell);
        const double reading = is_blank(cell) ? NAN : scale * header_.number(number, values_[value]);
        // Joining series by time leaves a cell empty wherever only another has a sample.
        const bool is_gap = cell.empty() && service_.index < 0;
        if (series_[first + value] != nullptr && !is_gap)
          series_[first + value]->push_back({time_us_, reading});
        ++samples;
      }
    });
    return samples;
  }

 private:
  bool holds_values(int column) const {
    const std::string& key = header_.keys[column];
    if (legend_ >= 0 || feature_ >= 0) return key == "value";
    const bool is_label = header_.names[column].empty() || key == "unnamed0" || key == "index" ||
                          key == "nodeid" || std::ranges::contains(kTimeKeys, key);
    return !is_label && !header_.holds_text[column] && column != service_.index && column != instance_;
  }

  std::string feature_in_header(int column) const {
    return header_.renamed[column] ? header_.keys[column] : feature_name(header_.names[column]);
  }

  // Rows tend to share it, and dates parse slowly.
  void read_time(Cells cells) {
    std::string text(cells[time_]);
    if (date_ >= 0 && date_ != time_ && text.find(':') <= 2 && date_ < std::ssize(cells))
      text = std::string(cells[date_]) + ' ' + text;
    if (!time_text_.empty() && text == time_text_) return;
    require_all_digits(header_, cells, time_, 10);
    if (!is_number(text)) {
      time_us_ = parse_time(text);
    } else if (const double count = header_.number(cells, time_); is_alibaba_) {
      require(std::abs(count) * 1000 <= kMaxTimeUs, "the time {} is out of range", count);
      time_us_ = std::llround(count * 1000);
    } else {
      time_us_ = time_from_count(count);
    }
    time_text_ = text;
  }

  std::optional<SeriesKey> key_of(Cells cells, int column) const {
    const TracedServices& traced = *workspace_.services;
    if (service_.index < 0) {
      auto key = legend_key(legend_ >= 0 ? cells[legend_] : header_.names[column], piece_.file, traced);
      if (key && instance_ >= 0) key->instance += cells[instance_];
      return key;
    }
    const std::string_view name = cells[service_.index];
    require(!name.empty(), "service is empty");
    const std::string_view service = service_.holds_pods ? traced.find_pod(name).value_or(workload_of(name))
                                                         : traced.find(name).value_or(name);
    return SeriesKey{std::string(service),
                     feature_ >= 0 ? feature_name(cells[feature_]) : feature_in_header(column),
                     std::string(instance_ >= 0 ? cells[instance_] : "")};
  }

  // In series_, which has one for each value column from there on.
  size_t first_series_of(Cells cells) {
    uint64_t labels = 0;
    for (const int column : {service_.index, instance_, legend_, feature_})
      labels = hash_text(column >= 0 ? cells[column] : "", labels);
    if (const int32_t known = sources_.find(labels); known != Numbering::kAbsent)
      return known * values_.size();
    for (const int column : values_) {
      const auto key = key_of(cells, column);
      series_.push_back(key ? &workspace_.metrics[*key] : nullptr);
    }
    return sources_.add(labels).number * values_.size();
  }

  const Piece& piece_;
  const CsvHeader& header_;
  Workspace& workspace_;
  bool is_alibaba_ = header_.has("msname");  // Its times are milliseconds from the start of the recording.
  int time_ = header_.find(kTimeKeys);
  int date_ = header_.find({"date"});
  ServiceColumn service_ = service_column(header_);
  int instance_ = header_.find({"instance", "pod", "podname", "k8spodname", "msinstanceid", "cmdbid"});
  int legend_ = -1;
  int feature_ = -1;
  std::vector<int> values_;

  Numbering sources_;
  std::vector<std::vector<MetricSeries::Sample>*> series_;
  std::string time_text_;
  int64_t time_us_ = 0;
};

}  // namespace

bool is_metric_header(const CsvHeader& header) {
  return has_time(header) && service_column(header).index >= 0;
}

bool is_panel_header(const CsvHeader& header) {
  return header.keys.size() > 1 && header.has("time") && (header.keys[0] == "time" || header.has("value"));
}

int64_t read_metric_csv(const Piece& piece, Workspace& workspace) {
  return MetricRows(piece, workspace).read();
}

}  // namespace tailgrad
