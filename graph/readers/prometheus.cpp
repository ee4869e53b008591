// Replies of Prometheus's /api/v1/query_range.

#include <cmath>

#include "graph/readers/json.h"
#include "graph/readers/labels.h"
#include "graph/readers/numbers.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

MetricSeries::Sample read_sample(JsonArray pair) {
  std::string_view texts[2];
  size_t count = 0;
  for (JsonValue item : pair) {
    if (count < 2) texts[count] = text_of(item);
    ++count;
  }
  require(count == 2, "a sample is not a pair of a time and a value");
  const std::optional<double> value = is_blank(texts[1]) ? NAN : parse_number(texts[1], '.');
  require(value.has_value(), "a sample's value is '{:.40}', which is not a number", texts[1]);
  return {parse_time(texts[0]), *value};
}

class PrometheusReader {
 public:
  PrometheusReader(const Piece& piece, Workspace& workspace) : piece_(piece), workspace_(workspace) {}

  // A reply, or any part of one that holds whole series.
  void read(JsonObject object, int depth) {
    require(depth <= 2, "the JSON is not laid out as Prometheus writes it");
    Labels labels;
    std::vector<MetricSeries::Sample> samples;
    for (JsonField field : object) {
      if (has_key(field, "data")) {
        read(field.value(), depth + 1);
      } else if (has_key(field, "result")) {
        for_each_object(field.value(), [&](JsonObject series) { read(series, depth + 1); });
      } else if (has_key(field, "error")) {
        const std::string_view message = text_of(field.value());
        require(message.empty(), "Prometheus answered with an error: {:.200}", message);
      } else if (has_key(field, "resultType")) {
        require(text_of(field.value()) == "matrix",
                "this is the reply to an instant query: ask Prometheus's /api/v1/query_range");
      } else if (has_key(field, "metric")) {
        for (JsonField label : field.value().get_object()) {
          const std::string name(label.unescaped_key().value());
          labels[name] = text_of(label.value());
        }
      } else if (has_key(field, "values")) {
        for (JsonArray pair : field.value().get_array()) samples.push_back(read_sample(pair));
      }
    }
    if (samples.empty()) return;
    seen_ += std::ssize(samples);
    if (const auto key = series_key(labels, piece_.file, *workspace_.services)) {
      auto& all = workspace_.metrics[*key];
      all.append_range(samples);
    }
  }

  int64_t seen() const { return seen_; }

 private:
  const Piece& piece_;
  Workspace& workspace_;
  int64_t seen_ = 0;
};

}  // namespace

int64_t read_prometheus(const Piece& piece, Workspace& workspace) {
  PrometheusReader reader(piece, workspace);
  for_each_document(piece, workspace, "Prometheus", [&](JsonObject object) { reader.read(object, 0); });
  return reader.seen();
}

std::optional<Cut> cut_prometheus(const Piece& piece) {
  if (const auto cut = cut_between_documents(piece.text)) return cut;
  return cut_list(piece.text, {"{", "\"status\"", ":", "\"success\"", ",", "\"data\"", ":", "{"},
                  {"{", "\"metric\"", ":", "{"}, "]}}", R"({"status":"success","data":{"result":[)");
}

}  // namespace tailgrad
