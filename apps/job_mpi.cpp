// The only file that calls MPI, which ends the whole job if a call fails.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <thread>

#include "apps/job.h"

namespace tailgrad {
namespace {

// MPI counts in ints, so more than this goes in several calls.
constexpr size_t kMostPerCall = size_t{1} << 30;

template <class T>
void for_each_chunk(std::span<T> all, const auto& start) {
  for (size_t at = 0; at < all.size(); at += kMostPerCall)
    start(all.data() + at, static_cast<int>(std::min(kMostPerCall, all.size() - at)));
}

class MpiJob final : public Job {
 public:
  MpiJob() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, own_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &own_on_machine_);
    MPI_Comm_size(machine, &count_on_machine_);
    MPI_Comm_free(&machine);
  }

  // After an error the others may never get here. The launcher ends them when this one exits.
  ~MpiJob() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  int own() const override { return own_; }
  int count() const override { return count_; }
  int own_on_machine() const override { return own_on_machine_; }
  int count_on_machine() const override { return count_on_machine_; }

  std::vector<std::string> exchange(std::vector<std::string> messages) const override {
    std::vector<uint64_t> sizes;
    for (const std::string& message : messages) sizes.push_back(message.size());
    MPI_Ialltoall(MPI_IN_PLACE, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD,
                  next_request());
    wait();
    std::vector<std::string> received(count_);
    received[own_] = std::move(messages[own_]);
    for (int rank = 0; rank < count_; ++rank) {
      if (rank == own_) continue;
      received[rank].resize(sizes[rank]);
      for_each_chunk<char>(received[rank], [&](char* bytes, int size) {
        MPI_Irecv(bytes, size, MPI_BYTE, rank, 0, MPI_COMM_WORLD, next_request());
      });
      for_each_chunk<char>(messages[rank], [&](const char* bytes, int size) {
        MPI_Isend(bytes, size, MPI_BYTE, rank, 0, MPI_COMM_WORLD, next_request());
      });
    }
    wait();
    return received;
  }

  std::vector<std::string> gather(std::string message) const override {
    std::vector<uint64_t> sizes(count_, message.size());
    MPI_Iallgather(MPI_IN_PLACE, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD,
                   next_request());
    wait();
    std::vector<std::string> all(count_);
    all[own_] = std::move(message);
    for (int rank = 0; rank < count_; ++rank) {
      all[rank].resize(sizes[rank]);
      for_each_chunk<char>(all[rank], [&](char* bytes, int size) {
        MPI_Ibcast(bytes, size, MPI_BYTE, rank, MPI_COMM_WORLD, next_request());
      });
    }
    wait();
    return all;
  }

  void sum(std::span<float> values) const override { sum_as(MPI_FLOAT, values); }
  void sum(std::span<double> values) const override { sum_as(MPI_DOUBLE, values); }

 private:
  template <class T>
  void sum_as(MPI_Datatype type, std::span<T> values) const {
    for_each_chunk(values, [&](T* first, int size) {
      MPI_Iallreduce(MPI_IN_PLACE, first, size, type, MPI_SUM, MPI_COMM_WORLD, next_request());
    });
    wait();
  }

  MPI_Request* next_request() const { return &requests_.emplace_back(); }

  // MPI's own wait would keep a rank from saving its checkpoint when another has died.
  void wait() const {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      int done = 0;
      MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
      if (done != 0) return requests_.clear();
      if (std::chrono::steady_clock::now() - start < 1ms) continue;
      if (while_waiting) while_waiting();
      std::this_thread::yield();
    }
  }

  int own_ = 0, count_ = 1;
  int own_on_machine_ = 0, count_on_machine_ = 1;
  mutable std::vector<MPI_Request> requests_;
};

}  // namespace

std::unique_ptr<Job> join_launched_job() { return std::make_unique<MpiJob>(); }

}  // namespace tailgrad
