// HAProxy's HTTP log ("option httplog"), behind any prefix and among whatever else was logged.

#include <algorithm>
#include <charconv>
#include <ctime>

#include "base/error.h"
#include "graph/names.h"
#include "graph/readers/format.h"
#include "graph/times.h"

namespace tailgrad {
namespace {

constexpr size_t kFirstRequestWithinBytes = 1 << 18;
constexpr std::string_view kDateShape = "[00/___/0000:00:00:00.000] ";

// CLIENT [DATE] FRONTEND BACKEND/SERVER TR/Tw/Tc/Tr/Ta ... "METHOD PATH PROTOCOL"
struct HttpLogLine {
  std::string_view entry;  // From the client on.
  std::string_view date, backend, server, timers, request;
};

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string_view take_log_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  return take_until(text, end == text.end() ? '\n' : *end);
}

std::optional<HttpLogLine> http_log_line(std::string_view line) {
  const auto fits = [](char letter, char shape) {
    return shape == '0' ? letter >= '0' && letter <= '9' : shape == '_' || letter == shape;
  };
  size_t open = line.find('[');
  while (open != kNowhere && !std::ranges::equal(line.substr(open, kDateShape.size()), kDateShape, fits))
    open = line.find('[', open + 1);
  if (open == kNowhere || open < 2) return std::nullopt;

  HttpLogLine found{line.substr(line.rfind(' ', open - 2) + 1), line.substr(open + 1, kDateShape.size() - 3)};
  line.remove_prefix(open + kDateShape.size());
  take_until(line, ' ');
  found.server = take_until(line, ' ');
  found.backend = take_until(found.server, '/');
  found.timers = take_until(line, ' ');
  take_until(line, '"');
  found.request = take_until(line, '"');
  const bool is_http = !found.server.empty() && std::ranges::count(found.timers, '/') == 4;
  return is_http ? std::optional(found) : std::nullopt;
}

int64_t timer_us(std::string_view text) {
  require(!text.starts_with('+'), "'option logasap' logs requests before they end: turn it off");
  int32_t ms = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), ms);
  require(error == std::errc() && end == text.end(), "the timer '{:.40}' is not a number", text);
  return std::max(ms, 0) * int64_t{1000};  // -1 is a stage that was never reached.
}

// HAProxy writes its local time, without the zone. The date is read once a minute.
class LocalClock {
 public:
  int64_t operator()(std::string_view date) {
    constexpr size_t kMinute = sizeof "01/Mar/2024:09:30" - 1;
    if (date.substr(0, kMinute) != minute_) {
      minute_ = date.substr(0, kMinute);
      std::tm time{.tm_isdst = -1};
      const bool is_date = ::strptime(minute_.c_str(), "%d/%b/%Y:%H:%M", &time) != nullptr;
      minute_us_ = is_date ? std::mktime(&time) * kMicrosPerSecond : -1;
      require(minute_us_ >= 0 && minute_us_ < kMaxTimeUs, "'{}' is not a date", date);
    }
    return minute_us_ + 1000 * timer_us(date.substr(kMinute + 1, 2)) + timer_us(date.substr(kMinute + 4));
  }

 private:
  std::string minute_;
  int64_t minute_us_ = 0;
};

void add_http_request(HttpLogLine line, LocalClock& clock, Workspace& workspace) {
  // The time that the client took to send its headers is not the server's.
  const int64_t receiving_us = timer_us(line.timers.substr(0, line.timers.find('/')));
  const int64_t active_us = timer_us(line.timers.substr(line.timers.rfind('/') + 1));
  const std::string_view method = take_until(line.request, ' ');
  const std::string_view path = path_of(line.request.substr(0, line.request.find_first_of("? ")));
  const std::string name = std::string(method).append(" ").append(path);
  SpanTable& spans = workspace.spans;
  const uint64_t operation = workspace.replica_attribute
                                 ? spans.operation(line.backend, name, {.instance = std::string(line.server)})
                                 : spans.operation(line.backend, name);
  // A line that is in two overlapping copies of a log is one trace.
  spans.add(fmt::format("{:016x}", hash_text(line.entry)),
            {1, kNoParent, operation, clock(line.date) + receiving_us,
             std::max<int64_t>(active_us - receiving_us, 0)});
}

}  // namespace

bool is_haproxy_log(std::string_view start) {
  for (std::string_view left = start.substr(0, kFirstRequestWithinBytes); !left.empty();) {
    if (http_log_line(take_log_line(left))) return true;
  }
  return false;
}

int64_t read_haproxy_log(const Piece& piece, Workspace& workspace) {
  const int64_t before = workspace.spans.size();
  LocalClock clock;
  for (std::string_view left = piece.text; !left.empty();) {
    std::string_view line = take_log_line(left);
    const bool has_no_end = line.end() == piece.text.end();
    line = line.substr(0, line.find_last_not_of(kSpace) + 1);
    const auto request = http_log_line(line);
    if (!request) continue;
    try {
      require(!has_no_end || std::ranges::count(line, '"') >= 2, "the log is cut off");
      // <NOSRV> and the like: HAProxy answered by itself.
      if (!request->server.starts_with('<')) add_http_request(*request, clock, workspace);
    } catch (const Error& error) {
      fail("{}, in the line of '{:.80}'", error.what(), request->entry);
    }
  }
  return workspace.spans.size() - before;
}

}  // namespace tailgrad
