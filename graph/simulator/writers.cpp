#include "graph/simulator/writers.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/compile.h>

#include <cstring>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

constexpr size_t kPackedAtOnce = 1 << 18;

// Of all that JSON escapes, a scenario's names may hold only the backslash.
std::string escaped(std::string_view name) {
  std::string text;
  for (const char letter : name) text.append(letter == '\\' ? 2 : 1, letter);
  return text;
}

std::string process_of(const SimulatedSpan& span) {
  return escaped(span.step->service + (span.replica != nullptr ? '-' + span.replica->version : ""));
}

void append_jaeger_span(fmt::memory_buffer& text, uint64_t trace, int64_t id, const SimulatedSpan& span,
                        std::string_view kind, std::string_view process) {
  const fmt::appender out(text);
  fmt::format_to(
      out, FMT_COMPILE(R"({{"traceID":"{:016x}","spanID":"{:016x}","operationName":"{}","references":[)"),
      trace, mix_keys(trace, id), escaped(span.step->operation));
  if (span.parent >= 0) {
    fmt::format_to(out, FMT_COMPILE(R"({{"refType":"{}","traceID":"{:016x}","spanID":"{:016x}"}})"),
                   std::string_view(span.step->detached ? "FOLLOWS_FROM" : "CHILD_OF"), trace,
                   mix_keys(trace, span.parent));
  }
  fmt::format_to(
      out,
      FMT_COMPILE(
          R"(],"startTime":{},"duration":{},"tags":[{{"key":"span.kind","type":"string","value":"{}"}}],)"
          R"("processID":"{}"}})"),
      span.start_us, span.duration_us, kind, process);
}

void append_jaeger_process(fmt::memory_buffer& text, std::string_view process, const SimulatedSpan& span) {
  const fmt::appender out(text);
  fmt::format_to(out,
                 FMT_COMPILE(R"("{}":{{"serviceName":"{}","tags":[)"
                             R"({{"key":"deployment.environment","type":"string","value":"simulated"}})"),
                 process, escaped(span.step->service));
  if (span.replica != nullptr) {
    fmt::format_to(out, FMT_COMPILE(R"(,{{"key":"service.version","type":"string","value":"{}"}})"),
                   escaped(span.replica->version));
  }
  text.append(std::string_view("]}"));
}

}  // namespace

int64_t append_jaeger_trace(std::string& text, std::span<const SimulatedSpan> spans, uint64_t key) {
  fmt::memory_buffer listed, processes;
  std::set<std::string> named;
  int64_t count = 0;
  const auto add_span = [&](int64_t id, const SimulatedSpan& span, std::string_view kind,
                            std::string_view process) {
    if (count++ > 0) listed.push_back(',');
    append_jaeger_span(listed, key, id, span, kind, process);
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
    const auto [process, is_new] = named.insert(process_of(span));
    add_span(index, span, span.step->detached ? "consumer" : "server", *process);
    if (!is_new) continue;
    if (named.size() > 1) processes.push_back(',');
    append_jaeger_process(processes, *process, span);
  }
  fmt::format_to(std::back_inserter(text), R"({{"traceID":"{:016x}","spans":[{}],"processes":{{{}}}}})", key,
                 std::string_view(listed), std::string_view(processes));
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
