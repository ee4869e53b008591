// Access logs of Envoy and Istio, as text or as JSON, among whatever else the proxy printed.

#include <algorithm>
#include <cmath>

#include "graph/names.h"
#include "graph/readers/json.h"
#include "graph/readers/numbers.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

constexpr size_t kFirstLineWithinBytes = 1 << 18;

struct Fields {
  std::string_view start, duration, request_id, method, path, authority, cluster, upstream, local, downstream;
};

// Istio's keys, and then other common ones.
constexpr std::pair<std::string_view, std::string_view Fields::*> kKeys[] = {
    {"start_time", &Fields::start},
    {"duration", &Fields::duration},
    {"request_id", &Fields::request_id},
    {"method", &Fields::method},
    {"path", &Fields::path},
    {"authority", &Fields::authority},
    {"upstream_cluster", &Fields::cluster},
    {"upstream_host", &Fields::upstream},
    {"downstream_local_address", &Fields::local},
    {"downstream_remote_address", &Fields::downstream},
    {"timestamp", &Fields::start},
    {"@timestamp", &Fields::start},
    {"duration_ms", &Fields::duration},
    {"x-request-id", &Fields::request_id},
    {"x_request_id", &Fields::request_id},
    {"req_id", &Fields::request_id},
    {"x-envoy-origin-path", &Fields::path},
    {"method_call", &Fields::path},
    {":authority", &Fields::authority},
    {"upstream_pod_ip", &Fields::upstream},
    {"downstream_pod_ip", &Fields::downstream},
};

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r') || line.ends_with(' ')) line.remove_suffix(1);
  return line;
}

// A line less what kubectl's --prefix and --timestamps put before it.
std::string_view body_of(std::string_view line) {
  if (line.starts_with("[pod/")) line.remove_prefix(std::min(line.find(' '), line.size() - 1) + 1);
  const size_t space = line.find(' ');
  const bool stamped = line.starts_with("20") && space != kNowhere && line[space - 1] == 'Z';
  return stamped ? line.substr(space + 1) : line;
}

bool is_text_line(std::string_view body) {
  const size_t close = body.find(']');
  return body.starts_with("[20") && close != kNowhere && body.substr(close).starts_with("] \"");
}

std::string_view source_of(std::string_view line, std::string_view file) {
  if (line.starts_with("[pod/")) return line.substr(5, line.find_first_of("/]", 5) - 5);
  file.remove_prefix(file.rfind('/') + 1);
  return file.substr(0, file.find('.'));
}

// [start] "METHOD PATH PROTOCOL" ... DURATION UPSTREAM_TIME "FORWARDED_FOR" "AGENT" "ID" "AUTHORITY" "HOST",
// and in Istio's form CLUSTER UPSTREAM_LOCAL DOWNSTREAM_LOCAL DOWNSTREAM_REMOTE and more. Versions differ in
// between.
Fields text_fields(std::string_view body, std::vector<std::string_view>& words) {
  Fields fields{.start = body.substr(1, body.find(']') - 1)};
  body.remove_prefix(fields.start.size() + 3);
  words.clear();
  size_t quoted_run = 0;
  size_t host = 0;
  while (!body.empty()) {
    const bool quoted = body[0] == '"';
    const size_t end =
        quoted ? std::min(body.find("\" ", 1), body.size() - 1) + 1 : std::min(body.find(' '), body.size());
    require(!quoted || (end > 1 && body[end - 1] == '"'), "the log is cut off or damaged");
    words.push_back(quoted ? body.substr(1, end - 2) : body.substr(0, end));
    body.remove_prefix(std::min(end + 1, body.size()));
    quoted_run = quoted ? quoted_run + 1 : 0;
    if (quoted_run == 5 && host == 0) host = words.size() - 1;
  }
  const bool has_addresses = words.size() > host + 4;
  require(
      host > 6 && (has_addresses || words.size() == host + 1 || words[host + 1].find("bound") == kNowhere),
      "the log is cut off, or is in neither Envoy's nor Istio's default format");
  fields.method = words[0].substr(0, words[0].find(' '));
  fields.path = words[0].substr(std::min(fields.method.size() + 1, words[0].size()));
  fields.duration = words[host - 6];
  fields.request_id = words[host - 2];
  fields.authority = words[host - 1];
  fields.upstream = words[host];
  if (has_addresses) {
    fields.cluster = words[host + 1];
    fields.local = words[host + 3];
    fields.downstream = words[host + 4];
  }
  return fields;
}

Fields json_fields(std::string_view body, Workspace& workspace) {
  Fields fields;
  for_each_document({.text = body}, workspace, "Envoy", [&](JsonObject object) {
    for (JsonField field : object) {
      const auto* known =
          std::ranges::find(kKeys, field.unescaped_key().value(), [](const auto& key) { return key.first; });
      if (known == std::end(kKeys)) continue;
      std::string_view& value = fields.*known->second;
      if (value.empty() || known->first == "start_time") value = text_of(field.value());
    }
  });
  return fields;
}

// With its ids, every request would be a hop of its own.
std::string operation_of(const Fields& fields) {
  const std::string method = fields.method.empty() ? "" : std::string(fields.method) + ' ';
  return fold_ids(method + std::string(fields.path.substr(0, fields.path.find_first_of("? "))));
}

// Lines come in about the order of time, so the date is read once a minute.
class TimeReader {
 public:
  int64_t operator()(std::string_view text) {
    constexpr size_t kMinute = sizeof "2024-03-01T09:30" - 1;
    if (text.size() < kMinute + 4 || text[kMinute] != ':' || text.back() != 'Z') return parse_time(text);
    const auto seconds = parse_number(text.substr(kMinute + 1, text.size() - kMinute - 2), '.');
    if (!seconds || !(*seconds >= 0 && *seconds < 61)) return parse_time(text);
    if (text.substr(0, kMinute) != minute_) {
      minute_ = text.substr(0, kMinute);
      minute_us_ = parse_time(minute_);
    }
    return minute_us_ + std::llround(*seconds * kMicrosPerSecond);
  }

 private:
  std::string minute_;
  int64_t minute_us_ = 0;
};

void add_line(Fields fields, std::string_view source, TimeReader& read_time, AccessLog& log) {
  for (const auto& [key, field] : kKeys) {
    if (fields.*field == "-") fields.*field = {};
  }
  // Not a request, or one that the proxy answered itself.
  if (fields.request_id.empty() || fields.upstream.empty()) return;
  const double duration_ms = parse_number(fields.duration, '.').value_or(-1);
  require(duration_ms >= 0 && duration_ms * 1000 <= kMaxTimeUs,
          "the duration '{:.40}' is not a number of milliseconds", fields.duration);
  AccessLog::Hop hop{std::string(source),
                     operation_of(fields),
                     std::string(fields.cluster.empty() ? fields.authority : fields.cluster),
                     std::string(fields.upstream),
                     std::string(fields.local),
                     std::string(host_of(fields.downstream))};
  log.lines.push_back({std::string(fields.request_id), &*log.hops.insert(std::move(hop)).first,
                       read_time(fields.start), std::llround(duration_ms * 1000)});
}

}  // namespace

bool is_access_log(std::string_view start) {
  for (std::string_view left = start.substr(0, kFirstLineWithinBytes); !left.empty();) {
    const std::string_view body = body_of(take_line(left));
    const bool is_json_line =
        body.starts_with('{') && body.find("\"upstream_") != kNowhere && body.find("\"duration") != kNowhere;
    if (is_json_line || is_text_line(body)) return true;
  }
  return false;
}

int64_t read_access_log(const Piece& piece, Workspace& workspace) {
  const size_t before = workspace.access_log.lines.size();
  TimeReader read_time;
  std::vector<std::string_view> words;
  for (std::string_view left = piece.text; !left.empty();) {
    const std::string_view line = take_line(left);
    const std::string_view body = body_of(line);
    const bool is_json = body.starts_with('{');
    // Text that ends inside its first field, with no line end.
    const bool is_stump =
        body.starts_with('[') && body.find('"') == kNowhere && body.end() == piece.text.end();
    try {
      require(!is_stump && (!is_json || body.ends_with('}')), "the log is cut off or damaged");
      if (!is_json && !is_text_line(body)) continue;
      add_line(is_json ? json_fields(body, workspace) : text_fields(body, words), source_of(line, piece.file),
               read_time, workspace.access_log);
    } catch (const Error& error) {
      fail("{}, in the line that starts '{:.60}'", error.what(), line);
    }
  }
  return static_cast<int64_t>(workspace.access_log.lines.size() - before);
}

std::optional<Cut> cut_lines(const Piece& piece) {
  const size_t end = piece.text.rfind('\n');
  return end == kNowhere ? std::nullopt : std::optional(Cut{end + 1, end + 1});
}

}  // namespace tailgrad
