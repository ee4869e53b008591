#include "graph/simulator/writers.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/compile.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/random.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kPackedAtOnce = 1 << 18;

Json jaeger_tag(const char* key, const char* value) {
  return {{"key", key}, {"type", "string"}, {"value", value}};
}

}  // namespace

int64_t append_jaeger_trace(std::string& text, std::span<const SimulatedSpan> spans, uint64_t key) {
  const std::string trace_id = fmt::format("{:016x}", key);
  const auto id_of = [&](int64_t span) { return fmt::format("{:016x}", mix_keys(key, span)); };
  const auto process_of = [](const SimulatedSpan& span) {
    return span.step->service + (span.replica != nullptr ? '-' + span.replica->version : "");
  };
  Json listed = Json::array();
  Json processes = Json::object();
  const auto add_span = [&](int64_t id, const SimulatedSpan& span, const char* kind,
                            const std::string& process) {
    Json references = Json::array();
    if (span.parent >= 0) {
      references.push_back({{"refType", span.step->detached ? "FOLLOWS_FROM" : "CHILD_OF"},
                            {"traceID", trace_id},
                            {"spanID", id_of(span.parent)}});
    }
    listed.push_back({{"traceID", trace_id},
                      {"spanID", id_of(id)},
                      {"operationName", span.step->operation},
                      {"references", std::move(references)},
                      {"startTime", span.start_us},
                      {"duration", span.duration_us},
                      {"tags", Json::array({jaeger_tag("span.kind", kind)})},
                      {"processID", process}});
  };
  for (int32_t index = 0; index < std::ssize(spans); ++index) {
    SimulatedSpan span = spans[index];
    if (span.replica != nullptr && span.parent >= 0 && !span.step->detached) {
      const auto client = static_cast<int32_t>(index + spans.size());
      add_span(client,
               {span.step, span.parent, span.start_us - span.request_us,
                span.request_us + span.duration_us + span.reply_us},
               "client", process_of(spans[span.parent]));
      span.parent = client;
    }
    add_span(index, span, span.step->detached ? "consumer" : "server", process_of(span));
    Json tags = Json::array({jaeger_tag("deployment.environment", "simulated")});
    if (span.replica != nullptr) tags.push_back(jaeger_tag("service.version", span.replica->version.c_str()));
    processes[process_of(span)] = {{"serviceName", span.step->service}, {"tags", std::move(tags)}};
  }
  const int64_t count = std::ssize(listed);
  text +=
      Json{{"traceID", trace_id}, {"spans", std::move(listed)}, {"processes", std::move(processes)}}.dump();
  return count;
}

// The top bit is set, as readers drop leading zeros.
uint64_t sampled_trace_id(uint64_t seed, int64_t number) {
  return mix_keys(seed, number) | uint64_t{1} << 63;
}

PackedCsv::PackedCsv(std::filesystem::path path, std::string_view header)
    : path_(std::move(path)), archive_(archive_write_new(), archive_write_free) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  if (!archive_ || !entry) throw std::bad_alloc();
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  check(archive_write_add_filter_zstd(archive_.get()) == ARCHIVE_OK &&
        archive_write_set_filter_option(archive_.get(), "zstd", "compression-level", "1") == ARCHIVE_OK &&
        archive_write_set_format_raw(archive_.get()) == ARCHIVE_OK &&
        archive_write_open_filename(archive_.get(), path_.c_str()) == ARCHIVE_OK &&
        archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK);
  rows_.append(header);
}

void PackedCsv::check(bool done) const {
  if (done) return;
  const int cause = archive_errno(archive_.get());
  fail("{}: cannot write: {}", path_.string(), cause > 0 ? std::strerror(cause) : "zstd failed");
}

void PackedCsv::pack() {
  check(archive_write_data(archive_.get(), rows_.data(), rows_.size()) >= 0);
  rows_.clear();
}

fmt::appender PackedCsv::out() {
  if (rows_.size() >= kPackedAtOnce) pack();
  return fmt::appender(rows_);
}

void PackedCsv::close() {
  pack();
  check(archive_write_close(archive_.get()) == ARCHIVE_OK);
}

SpanCsv::SpanCsv(std::filesystem::path path)
    : PackedCsv(std::move(path), "trace_id,span_id,parent_id,service,operation,start_us,duration_us,kind\n") {
}

void SpanCsv::add(std::span<const SimulatedSpan> spans, uint64_t trace_id) {
  const std::string trace = fmt::format("{:x}", trace_id);
  for (int id = 0; const SimulatedSpan& span : spans) {
    const fmt::format_int parent(span.parent + 1);
    fmt::format_to(out(), FMT_COMPILE("{},{},{},{},{},{},{},{}\n"), trace, ++id,
                   std::string_view(parent.data(), span.parent < 0 ? 0 : parent.size()), span.step->service,
                   span.step->operation, span.start_us, span.duration_us,
                   std::string_view(span.step->detached ? "consumer" : ""));
  }
}

MetricCsv::MetricCsv(std::filesystem::path path) : PackedCsv(std::move(path), "time,service,cpu,memory\n") {}

// Whole numbers are written several times as fast as others.
void MetricCsv::add(std::string_view service, const Scrape& scrape) {
  const int64_t cpu = std::llround(scrape.cpu * 1000);
  const int64_t memory = std::llround(scrape.memory * 1000);
  fmt::format_to(out(), FMT_COMPILE("{},{},{}.{:03},{}.{:03}\n"), scrape.time_us / kMicrosPerSecond, service,
                 cpu / 1000, cpu % 1000, memory / 1000, memory % 1000);
}

}  // namespace tailgrad
