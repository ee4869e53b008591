#pragma once

#include <fmt/format.h>

#include <array>
#include <string>
#include <vector>

// Writes one set of spans in each format.
namespace tailgrad {

struct WrittenSpan {
  int trace;  // From 1.
  int id;     // From 1, and after its parent.
  int parent;
  std::string service;
  std::string operation;
  int64_t start_ms;
  int64_t duration_ms;
  bool consumer = false;
  std::string rpc_id = "0";

  int64_t start_us() const { return 1'700'000'000'000'000 + 1000 * start_ms; }
  int64_t duration_us() const { return 1000 * duration_ms; }
  int64_t start_ns() const { return 1000 * start_us() + 1; }
  int64_t end_ns() const { return start_ns() + 1000 * duration_us(); }
  std::string parent_hex() const { return parent == 0 ? "" : fmt::format("{:016x}", parent); }
};

inline std::string base64_of(int number, int bytes) {
  std::string text;
  for (int bit = 8 * bytes - 6; bit > -6; bit -= 6) {
    const int64_t shifted = bit > 31 ? 0 : bit < 0 ? int64_t{number} << -bit : number >> bit;
    text += "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[shifted & 63];
  }
  return text + (bytes == 8 ? "=" : "==");
}

inline std::string jaeger_of(const WrittenSpan& s) {
  return fmt::format(R"({{"traceID":"{:032x}","spans":[{{"spanID":"{:x}","operationName":"{}","references":)"
                     R"([{{"refType":"{}","spanID":"{}"}}],"startTime":{},"duration":{},"processID":"p"}}],)"
                     R"("processes":{{"p":{{"serviceName":"{}"}}}}}})",
                     s.trace, s.id, s.operation, s.consumer ? "FOLLOWS_FROM" : "CHILD_OF", s.parent_hex(),
                     s.start_us(), s.duration_us(), s.service);
}

inline std::string otlp_of(const WrittenSpan& s) {
  return fmt::format(
      R"({{"resource":{{"attributes":[{{"key":"service.name","value":{{"stringValue":"{}"}}}}]}},)"
      R"("scopeSpans":[{{"spans":[{{"traceId":"{:032X}","spanId":"{:016X}","parentSpanId":"{}",)"
      R"("name":"{}","kind":{},"startTimeUnixNano":{},"endTimeUnixNano":"{}"}}]}}]}})",
      s.service, s.trace, s.id, s.parent_hex(), s.operation, s.consumer ? 5 : 2, s.start_ns(), s.end_ns());
}

// With its keys in the other order and spelling.
inline std::string otlp_line_of(const WrittenSpan& s) {
  return fmt::format(
      R"({{"resource_spans":[{{"instrumentation_library_spans":[{{"spans":[{{"name":"{}","kind":{},)"
      R"("end_time_unix_nano":"{}","start_time_unix_nano":"{}","parent_span_id":"{}",)"
      R"("span_id":"{:016x}","trace_id":"{:032x}"}}]}}],"resource":{{"attributes":)"
      R"([{{"value":{{"string_value":"{}"}},"key":"service.name"}}]}}}}]}})",
      s.operation, s.consumer ? 5 : 1, s.end_ns(), s.start_ns(), s.parent_hex(), s.id, s.trace, s.service);
}

inline std::string tempo_of(const WrittenSpan& s) {
  return fmt::format(
      R"({{"resource":{{"attributes":[{{"key":"service.name","value":{{"stringValue":"{}"}}}}]}},)"
      R"("scopeSpans":[{{"spans":[{{"traceId":"{}","spanId":"{}","parentSpanId":"{}","name":"{}",)"
      R"("kind":"SPAN_KIND_{}","startTimeUnixNano":"{}","endTimeUnixNano":"{}"}}]}}]}})",
      s.service, base64_of(s.trace, 16), base64_of(s.id, 8), s.parent == 0 ? "" : base64_of(s.parent, 8),
      s.operation, s.consumer ? "CONSUMER" : "CLIENT", s.start_ns(), s.end_ns());
}

inline std::string zipkin_of(const WrittenSpan& s) {
  return fmt::format(R"({{"traceId":"{:032x}","id":"{:016x}","parentId":"{}","name":"{}","kind":"{}",)"
                     R"("timestamp":{},"duration":{},"localEndpoint":{{"serviceName":"{}"}}}})",
                     s.trace, s.id, s.parent_hex(), s.operation, s.consumer ? "CONSUMER" : "SERVER",
                     s.start_us(), s.duration_us(), s.service);
}

inline std::string csv_of(const WrittenSpan& s) {
  return fmt::format("{:032x},{:x},{},{},{},{},{},{}", s.trace, s.id, s.parent_hex(), s.service, s.operation,
                     s.start_us(), s.duration_us(), s.consumer ? "consumer" : "");
}

inline std::string nezha_of(const WrittenSpan& s) {
  return fmt::format("{:032x},{:x},{},{}-5b67c48447-mv5hb,{},{},{},1,{}", s.trace, s.id,
                     s.parent == 0 ? "root" : s.parent_hex(), s.service, s.operation, s.start_ns(),
                     s.end_ns(), s.consumer ? "CONSUMER" : "");
}

// The callee's row, and the caller's.
inline std::string alibaba_2021_of(const WrittenSpan& s) {
  return fmt::format("{0:032x},{1},{2},a,{3},{4},{5},-{6}\n{0:032x},{1},{2},a,{3},(?),{5},{7}", s.trace,
                     s.start_us() / 1000, s.rpc_id, s.consumer ? "mq" : "rpc", s.service, s.operation,
                     s.duration_ms / 2, s.duration_ms);
}

inline std::string alibaba_2022_of(const WrittenSpan& s) {
  return fmt::format("{},{:032x},S_1,{},{},a,a_POD_1,{},{},POD_2,{}.0", s.start_us() / 1000, s.trace,
                     s.rpc_id, s.consumer ? "mq" : "rpc", s.operation, s.service, s.duration_ms);
}

struct Writer {
  const char* name;
  const char* start;
  std::string (*item)(const WrittenSpan&);
  const char* between;
  const char* end;

  std::string write(const std::vector<WrittenSpan>& spans) const {
    std::string text = start;
    for (const WrittenSpan& span : spans) text += item(span) + (&span == &spans.back() ? end : between);
    return text;
  }
};

inline constexpr Writer kWriters[] = {
    {"csv", "trace_id,span_id,parent_id,service,operation,start_us,duration_us,kind\n", csv_of, "\n", "\n"},
    {"nezha",
     "TraceID,SpanID,ParentID,PodName,OperationName,StartTimeUnixNano,EndTimeUnixNano,Duration,SpanKind\n",
     nezha_of, "\n", ""},
    {"jaeger", R"({"data":[)", jaeger_of, ",", "]}"},
    {"otlp", R"({"resourceSpans":[)", otlp_of, ",", "]}"},
    {"otlp-lines", "{\"resourceLogs\":[]}\r\n", otlp_line_of, "\r\n", "\r\n"},
    {"tempo", R"({"batches":[)", tempo_of, ",\n", "]}"},
    {"tempo-v2", R"({"trace":{"resourceSpans":[)", tempo_of, ",", R"(]},"metrics":{}})"},
    {"zipkin", "[", zipkin_of, ",\n", "]"},
    {"zipkin-traces", "[[", zipkin_of, "],[", "]]"},
    {"alibaba-2021", "traceid,timestamp,rpcid,um,rpctype,dm,interface,rt\n", alibaba_2021_of, "\n", "\n"},
    {"alibaba-2022",
     "timestamp,traceid,service,rpc_id,rpctype,um,uminstanceid,interface,dm,dminstanceid,rt\n",
     alibaba_2022_of, "\n", "\n"},
};

}  // namespace tailgrad
