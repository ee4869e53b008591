#pragma once

#include <algorithm>
#include <barrier>
#include <future>

#include "base/ranks.h"
#include "base/threads.h"

namespace tailgrad {

// Ranks that are threads of this process, so that tests need no launcher.
class ThreadRanks : public Ranks {
 public:
  // Returns each rank's result. All must throw, or none.
  template <class Work>
  static auto run(int count, const Work& work) {
    using Result = decltype(work(Ranks::alone()));
    Mail mail{std::barrier(count), std::vector<std::vector<std::string>>(count)};
    std::vector<std::future<Result>> running;
    for (int rank = 0; rank < count; ++rank) {
      running.push_back(std::async(std::launch::async, [&, rank] {
        set_thread_count(1);
        return work(ThreadRanks(rank, mail));
      }));
    }
    std::vector<Result> results;
    for (auto& one : running) results.push_back(one.get());
    return results;
  }

  int own() const override { return own_; }
  int count() const override { return static_cast<int>(mail_.outboxes.size()); }

  std::vector<std::string> exchange(std::vector<std::string> messages) const override {
    mail_.outboxes[own_] = std::move(messages);
    mail_.all_here.arrive_and_wait();
    std::vector<std::string> received;
    for (const auto& outbox : mail_.outboxes) received.push_back(outbox.at(own_));
    mail_.all_here.arrive_and_wait();
    return received;
  }
  std::vector<std::string> gather(std::string message) const override {
    return exchange(std::vector(count(), message));
  }
  void sum(std::span<float> values) const override { add_up(values); }
  void sum(std::span<double> values) const override { add_up(values); }

 private:
  struct Mail {
    std::barrier<> all_here;
    std::vector<std::vector<std::string>> outboxes;
  };

  ThreadRanks(int own, Mail& mail) : own_(own), mail_(mail) {}

  template <class T>
  void add_up(std::span<T> values) const {
    const auto messages = gather({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    std::ranges::fill(values, 0);
    std::vector<T> terms(values.size());
    for (const std::string& message : messages) {
      message.copy(reinterpret_cast<char*>(terms.data()), values.size_bytes());
      for (size_t at = 0; at < terms.size(); ++at) values[at] += terms[at];
    }
  }

  int own_;
  Mail& mail_;
};

}  // namespace tailgrad
