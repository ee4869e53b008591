#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "graph/simulator/simulator.h"

struct archive;

// The formats of simulated data. A scenario's names need no quotes in CSV.
namespace tailgrad {

// As Jaeger lists it, with a client span for each call to a replica. Returns how many spans that makes.
int64_t append_jaeger_trace(std::string& text, std::span<const SimulatedSpan> spans, uint64_t key);

uint64_t sampled_trace_id(uint64_t seed, int64_t number);

// Rows streamed through zstd. The file is whole only after close().
class PackedCsv {
 public:
  void close();

 protected:
  PackedCsv(std::filesystem::path path, std::string_view header);
  fmt::appender out();

 private:
  void check(bool done) const;
  void pack();

  std::filesystem::path path_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  fmt::memory_buffer rows_;
};

class SpanCsv : public PackedCsv {
 public:
  explicit SpanCsv(std::filesystem::path path);
  void add(std::span<const SimulatedSpan> spans, uint64_t trace_id);
};

class MetricCsv : public PackedCsv {
 public:
  explicit MetricCsv(std::filesystem::path path);
  void add(std::string_view service, const Scrape& scrape);
};

}  // namespace tailgrad
