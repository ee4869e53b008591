#pragma once

#include <span>
#include <string>
#include <vector>

namespace tailgrad {

// The processes that share one job. This class is a process that works alone. Every rank must make the same
// calls in the same order, from one thread, and each call waits for the others.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  static const Ranks& alone() {
    static const Ranks only;
    return only;
  }

  virtual int own() const { return 0; }
  virtual int count() const { return 1; }

  // Takes a message for each rank, and returns the one from each.
  virtual std::vector<std::string> exchange(std::vector<std::string> messages) const { return messages; }
  // Returns every rank's message, in their order.
  virtual std::vector<std::string> gather(std::string message) const { return {std::move(message)}; }
  // Replaces each value with its sum over the ranks.
  virtual void sum(std::span<float> /*values*/) const {}
  virtual void sum(std::span<double> /*values*/) const {}

  bool agree_on(const std::string& text) const { return gather(text) == std::vector(count(), text); }
};

}  // namespace tailgrad
