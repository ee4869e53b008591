#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace tailgrad {

struct Patience {
  double timeout_s = 60;  // For one reply.
  int retries = 5;
};

// A client of one HTTP server. It follows no redirect, so its token goes nowhere else.
class Server {
 public:
  using Parameters = std::vector<std::pair<std::string_view, std::string>>;
  using Warn = std::function<void(const std::string&)>;

  // `token` may be empty.
  Server(std::string url, std::string token, Patience patience, Warn warn);

  // Calls accept(body), which returns whether the reply is whole and of the expected kind. One that is not, a
  // broken connection and a status of 408, 429 or 5xx are tried again, each time after twice the wait.
  void get(std::string_view path, const Parameters& parameters, FunctionRef<bool(const std::string&)> accept);

  // The URL, without any user and password.
  const std::string& name() const { return name_; }
  // Makes text that the server sent fit for a message.
  std::string quote(std::string text) const;

 private:
  struct Reply;

  Reply send(const std::string& url);

  std::string url_;
  std::string name_;
  std::string token_;
  Patience patience_;
  Warn warn_;
  std::shared_ptr<void> handle_;
};

}  // namespace tailgrad
