#pragma once

#include <chrono>

#include "apps/job.h"
#include "nn/pert_gnn/checkpoint.h"

namespace tailgrad {

// Keeps a training's checkpoint in a file beside its model. While it lives, Ctrl-C and SIGTERM wait for the
// next poll(), and a second one ends the program at once. Every rank reads the file, and the first alone
// writes it.
class Resumable {
 public:
  // Takes up the checkpoint that is there, if it has this fingerprint.
  Resumable(const std::filesystem::path& model, uint64_t fingerprint, std::chrono::duration<double> interval,
            Job& job);
  Resumable(const Resumable&) = delete;
  Resumable& operator=(const Resumable&) = delete;
  ~Resumable();

  // Saves the checkpoint if that is due. After a signal it saves it and throws Interrupted.
  void poll();
  // For when the model is saved.
  void discard() const;

  pert::Checkpoint checkpoint;

 private:
  void take_up(uint64_t fingerprint);
  void save();

  Job& job_;
  std::filesystem::path path_;  // Empty if the model goes to a pipe or a device.
  std::chrono::duration<double> interval_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
  int saved_epochs_ = 0;
  bool holds_another_ = false;  // The file is another training's.
};

}  // namespace tailgrad
