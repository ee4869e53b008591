#include "apps/resume.h"

#include <csignal>

#include "apps/command_line.h"
#include "apps/printing.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t pending_signal = 0;

void note_signal(int number) {
  pending_signal = number;
  std::signal(number, SIG_DFL);
}

// A signal that the parent had ignored stays so.
void handle_stops(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

pert::Checkpoint load_or_advise(const fs::path& path) try {
  return pert::load_checkpoint(path);
} catch (const Error& error) {
  fail("{}. Remove it to train from the start", error.what());
}

}  // namespace

Resumable::Resumable(const fs::path& model, uint64_t fingerprint, std::chrono::duration<double> interval,
                     Job& job)
    : checkpoint{fingerprint}, job_(job), interval_(interval) {
  require(job.agree_on(std::to_string(fingerprint)), "the ranks were given different data or settings");
  if (!fs::is_other(model))
    path_ = (fs::is_symlink(model) ? fs::weakly_canonical(model) : model).string() + ".checkpoint";
  std::error_code absent;
  if (fs::exists(path_, absent)) take_up(fingerprint);
  require(job.agree_on(std::to_string(saved_epochs_)),
          "{}: the ranks do not see the same checkpoint: use a shared file system, or equal copies",
          path_.string());
  if (!job.is_first()) {
    path_.clear();
    return;
  }
  handle_stops(note_signal);
  job.while_waiting = [this] { poll(); };
}

Resumable::~Resumable() {
  job_.while_waiting = nullptr;
  handle_stops(SIG_DFL);
}

void Resumable::take_up(uint64_t fingerprint) {
  pert::Checkpoint found = load_or_advise(path_);
  holds_another_ = found.fingerprint != fingerprint;
  if (!holds_another_) {
    checkpoint = std::move(found);
    saved_epochs_ = checkpoint.epochs_done();
  }
  if (!job_.is_first()) return;
  if (holds_another_) {
    warn(fmt::format("{} is from other data or settings, so this training starts afresh and may replace it",
                     path_.string()));
  } else {
    fmt::print(stderr, "Resuming after {} from {}\n", counted(saved_epochs_, "epoch"),
               printable(path_.string()));
  }
}

void Resumable::save() {
  if (path_.empty() || checkpoint.epochs_done() == saved_epochs_) return;
  pert::save(path_, checkpoint);
  saved_at_ = std::chrono::steady_clock::now();
  saved_epochs_ = checkpoint.epochs_done();
  holds_another_ = false;
}

void Resumable::poll() {
  if (pending_signal == 0) {
    if (std::chrono::steady_clock::now() - saved_at_ >= interval_) save();
    return;
  }
  // Whoever mistyped a flag and stops at the warning keeps the earlier training.
  if (!holds_another_) save();
  const char* const cause = job_.count() > 1 ? "a rank was lost, or the job was stopped" : "stopped";
  throw Interrupted(pending_signal, saved_epochs_ == 0
                                        ? fmt::format("{}, and nothing was written", cause)
                                        : fmt::format("{} after {}: the same command goes on from {}", cause,
                                                      counted(saved_epochs_, "epoch"), path_.string()));
}

void Resumable::discard() const {
  std::error_code absent;
  if (!holds_another_) fs::remove(path_, absent);
}

}  // namespace tailgrad
