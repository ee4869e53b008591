#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tailgrad::fluid {

// A server that takes traffic, with HAProxy's counts since it started.
struct Server {
  std::string id() const { return backend + '/' + name; }

  std::string backend, name;
  int weight = 0;
  int64_t chosen = 0;  // By the balancer.
  int64_t unfinished = 0;
  int64_t failed = 0;
};

using Weights = std::map<std::string, int>;  // By Server::id().

Weights weights_of(std::span<const Server> servers);

// HAProxy's runtime API, at the path of a Unix socket or at HOST:PORT. Each call makes its own connection.
class Haproxy {
 public:
  explicit Haproxy(std::string address) : address_(std::move(address)) {}

  // Backend by backend. Backups, and servers that are down, drained or at weight 0, are left out. It fails
  // for a backend whose traffic would not follow its weights.
  std::vector<Server> servers(std::span<const std::string> backends) const;

  void require_admin() const;
  // In one line, so that a lost connection does not leave a part of them set.
  void set_weights(std::span<const Server> servers, const Weights& weights) const;

 private:
  std::string ask(std::string line) const;

  std::string address_;
};

}  // namespace tailgrad::fluid
