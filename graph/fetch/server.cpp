#include "graph/fetch/server.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace tailgrad {
namespace {

constexpr size_t kMaxReplyMiB = 1024;
constexpr double kFirstWaitS = 0.25;
constexpr double kLongestWaitS = 60;

void* curl_function(const char* name) {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_NOW);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  require(function != nullptr, "fetch needs libcurl.so.4, which is not installed");
  return function;
}

#define CURL_CALL(name) reinterpret_cast<decltype(&curl_##name)>(curl_function("curl_" #name))

size_t append_to_body(const char* bytes, size_t /*one*/, size_t count, std::string* body) {
  if (body->size() + count > kMaxReplyMiB << 20) return 0;
  body->append(bytes, count);
  return count;
}

}  // namespace

struct Server::Reply {
  CURLcode code;
  long status = 0;
  curl_off_t retry_after_s = 0;
  std::string body;
};

Server::Server(std::string url, std::string token, Patience patience, Warn warn)
    : url_(std::move(url)), token_(std::move(token)), patience_(patience), warn_(std::move(warn)) {
  if (!url_.contains("://")) url_.insert(0, "http://");
  while (url_.ends_with('/') && !url_.ends_with("://")) url_.pop_back();
  name_ = url_.substr(0, url_.find_first_of("?#"));
  const size_t host = name_.find("://") + 3;
  if (const size_t at = name_.rfind('@'); at != std::string::npos && at >= host)
    name_.erase(host, at + 1 - host);
  require((url_.starts_with("http://") || url_.starts_with("https://")) &&
              url_.find_first_of("?#") == std::string::npos,
          "a server's address must be like http://localhost:16686, with no query");
  require(std::ranges::all_of(token_, [](char letter) { return letter >= ' ' && letter <= '~'; }),
          "the token for {} is not one line of ASCII", name_);
  handle_.reset(CURL_CALL(easy_init)(), CURL_CALL(easy_cleanup));
  if (handle_ == nullptr) throw std::bad_alloc();
}

std::string Server::quote(std::string text) const {
  const std::string secret = token_.substr(token_.rfind(' ') + 1);
  for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; at += 3)
    text.replace(at, secret.size(), "***");
  return text.substr(0, std::min<size_t>(text.find('\n'), 300));
}

Server::Reply Server::send(const std::string& url) {
  // A token with a space in it has its own scheme, such as Basic.
  const std::string header =
      fmt::format("Authorization: {}{}", token_.contains(' ') ? "" : "Bearer ", token_);
  const std::shared_ptr<curl_slist> headers(
      token_.empty() ? nullptr : CURL_CALL(slist_append)(nullptr, header.c_str()), CURL_CALL(slist_free_all));
  const auto set = [&](CURLoption option, auto value) {
    CURL_CALL(easy_setopt)(handle_.get(), option, value);
  };
  Reply reply{};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "tailgrad");
  set(CURLOPT_ACCEPT_ENCODING, "");
  set(CURLOPT_TIMEOUT_MS, std::lround(1000 * patience_.timeout_s));
  set(CURLOPT_WRITEFUNCTION, append_to_body);
  set(CURLOPT_WRITEDATA, &reply.body);
  reply.code = CURL_CALL(easy_perform)(handle_.get());
  CURL_CALL(easy_getinfo)(handle_.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  CURL_CALL(easy_getinfo)(handle_.get(), CURLINFO_RETRY_AFTER, &reply.retry_after_s);
  return reply;
}

void Server::get(std::string_view path, const Parameters& parameters,
                 FunctionRef<bool(const std::string&)> accept) {
  std::string url = url_ + std::string(path);
  for (const auto& parameter : parameters) {
    url += fmt::format("{}{}={}", &parameter == parameters.data() ? '?' : '&', parameter.first,
                       percent_encoded(parameter.second));
  }
  for (int attempt = 0;; ++attempt) {
    const auto [code, status, retry_after_s, body] = send(url);
    std::string fault;
    bool may_pass = true;
    if (code != CURLE_OK) {
      fault = code == CURLE_WRITE_ERROR ? fmt::format("the reply is over {} MiB", kMaxReplyMiB)
                                        : CURL_CALL(easy_strerror)(code);
      may_pass =
          code != CURLE_WRITE_ERROR && code != CURLE_URL_MALFORMAT && code != CURLE_PEER_FAILED_VERIFICATION;
    } else if (status == 200) {
      if (accept(body)) return;
      fault = body.empty() ? "the reply is empty" : "the reply is cut off, or is not this API's JSON";
    } else {
      const std::string why = status == 401 || status == 403
                                  ? (token_.empty() ? "it wants a token" : "it refused the token")
                              : status / 100 == 3 ? "it redirects, so give the address that it leads to"
                                                  : quote(body);
      fault = fmt::format("HTTP {}{}{}", status, why.empty() ? "" : ": ", why);
      may_pass = status == 408 || status == 429 || status >= 500;
    }
    require(may_pass && attempt < patience_.retries, "{}{}: {}", name_, path, fault);
    const double wait_s = std::min(
        std::max(std::ldexp(kFirstWaitS, attempt), static_cast<double>(retry_after_s)), kLongestWaitS);
    warn_(fmt::format("{}{}: {}; trying again in {} s", name_, path, fault, wait_s));
    std::this_thread::sleep_for(std::chrono::duration<double>(wait_s));
  }
}

}  // namespace tailgrad
