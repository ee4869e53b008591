#include "graph/parallel_read.h"

#include <fmt/format.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "base/threads.h"
#include "graph/bytes.h"
#include "graph/file_list.h"
#include "graph/readers/piece_source.h"

namespace tailgrad {
namespace {

// -1 for a pipe, or for what cannot be opened.
int64_t size_on_disk(const std::string& path) {
  std::error_code no_size;
  const uintmax_t size = std::filesystem::file_size(path, no_size);
  return no_size ? -1 : static_cast<int64_t>(size);
}

// Threads take a file each, and when none is left they share the pieces of those still open. So unpacking one
// piece overlaps with parsing the others.
class ParallelRead {
 public:
  ParallelRead(const ReadJob& job, FunctionRef<void(Workspace&)> after_piece)
      : job_(job),
        after_piece_(after_piece),
        files_(list_files(job.paths)),
        states_(files_.size()),
        found_(job.paths.size()) {}

  std::vector<Workspace> run() {
    if (job_.ranks.count() > 1) deal_to_ranks();
    std::vector<Workspace> workspaces(thread_count());
    parallel_parts(thread_count(), [&](int thread) {
      Workspace workspace{.services = job_.services, .replica_attribute = job_.replica_attribute};
      PieceBuffer buffer;
      for (size_t file = next_file_++; file < files_.size(); file = next_file_++)
        drain(file, buffer, workspace);
      for (size_t file = 0; file < files_.size(); ++file) drain(file, buffer, workspace);
      workspace.json_parser.reset();
      workspaces[thread] = std::move(workspace);
    });
    if (job_.ranks.count() > 1) pool_findings();
    if (!error_.empty()) throw Error(error_);
    report_unused();
    return workspaces;
  }

 private:
  struct FileState {
    std::mutex mutex;
    std::unique_ptr<PieceSource> source;
    int64_t pieces = 0;
    bool finished = false;
    bool of_another_rank = false;
    bool of_all_ranks = false;
  };

  // Many small files are dealt out whole. Every rank unpacks a large one, and parses only its own pieces.
  void deal_to_ranks() {
    constexpr int64_t kWholeFilesPerRank = 8;
    const Ranks& ranks = job_.ranks;
    std::vector<int64_t> sizes;
    int64_t total = 0;
    uint64_t listing = 0;
    for (const ListedFile& file : files_) {
      total += sizes.emplace_back(size_on_disk(file.path));
      listing = mix_keys(listing, hash_text(file.path), sizes.back());
    }
    require(ranks.agree_on(as_bytes(listing)),
            "{}: the ranks do not see the same files: use a shared file system, or equal copies",
            describe_paths(job_.paths));
    int64_t dealt = 0;
    for (size_t file = 0; file < files_.size(); ++file) {
      FileState& state = states_[file];
      const bool is_plain = sizes[file] >= 0;
      state.of_all_ranks = is_plain && sizes[file] * kWholeFilesPerRank * ranks.count() > total;
      state.of_another_rank = !state.of_all_ranks && (is_plain ? dealt++ % ranks.count() : 0) != ranks.own();
    }
  }

  void drain(size_t file, PieceBuffer& buffer, Workspace& workspace) {
    FileState& state = states_[file];
    for (;;) {
      std::unique_lock lock(state.mutex);
      if (state.finished || state.of_another_rank || file >= failed_file_) return;
      const int64_t piece = state.pieces++;
      try {
        if (!state.source) {
          state.source = std::make_unique<PieceSource>(files_[file].path, files_[file].named, job_.wanted,
                                                       job_.columns, bytes_read_);
        }
        if (!state.source->next(buffer)) return finish(state);
        lock.unlock();
        if (state.of_all_ranks &&
            (piece + static_cast<int64_t>(file)) % job_.ranks.count() != job_.ranks.own())
          continue;
        found_[files_[file].argument] += buffer.format->read(buffer.piece, workspace);
      } catch (const Error& error) {
        const bool unpacking = lock.owns_lock();
        const std::string& name = !unpacking     ? buffer.file
                                  : state.source ? state.source->name()
                                                 : files_[file].path;
        const std::string cause = error.what();
        return note_failure(file, piece, cause.starts_with(name + ": ") ? cause : name + ": " + cause);
      }
      after_piece_(workspace);
      report_progress();
    }
  }

  void finish(FileState& state) {
    if (const auto& names = state.source->passed_over(); !names.empty()) {
      const std::lock_guard lock(mutex_);
      passed_over_.insert(names.begin(), names.end());
    }
    state.source.reset();
    state.finished = true;
  }

  // The earliest fault in the input is the one reported, whichever thread or rank meets it first.
  void note_failure(size_t file, int64_t piece, std::string message) {
    const std::lock_guard lock(mutex_);
    if (std::pair(file, piece) > std::pair(failed_file_.load(), failed_piece_)) return;
    failed_file_ = file;
    failed_piece_ = piece;
    error_ = std::move(message);
  }

  void pool_findings() {
    std::vector<int64_t> found;
    for (std::atomic<int64_t>& count : found_) found.push_back(count.exchange(0));
    for (const std::string& message :
         job_.ranks.gather(as_bytes(found, passed_over_, failed_file_.load(), failed_piece_, error_))) {
      std::vector<std::string> names;
      size_t file = 0;
      int64_t piece = 0;
      std::string error;
      ByteReader(message).get(found, names, file, piece, error);
      for (size_t argument = 0; argument < found_.size(); ++argument) found_[argument] += found.at(argument);
      passed_over_.insert_range(names);
      note_failure(file, piece, error);
    }
  }

  void report_progress() {
    if (!job_.listener.progress) return;
    const std::lock_guard lock(mutex_);
    if (total_bytes_ < 0) {
      total_bytes_ = 0;
      for (size_t file = 0; file < files_.size(); ++file) {
        if (!states_[file].of_another_rank)
          total_bytes_ += std::max<int64_t>(size_on_disk(files_[file].path), 0);
      }
    }
    job_.listener.progress(bytes_read_, total_bytes_);
  }

  void report_unused() const {
    std::string unknown;
    if (!passed_over_.empty()) {
      const size_t others = passed_over_.size() - 1;
      unknown = fmt::format("passed over {}{}, in no format that tailgrad reads", *passed_over_.begin(),
                            others > 0 ? fmt::format(" and {} more", others) : "");
    }
    for (size_t argument = 0; argument < job_.paths.size(); ++argument) {
      require(found_[argument] > 0, "{}: holds no {}{}{}", job_.paths[argument],
              job_.wanted == Content::kTraces ? "traces" : "metrics", unknown.empty() ? "" : "; ", unknown);
    }
    if (!unknown.empty() && job_.listener.warning) job_.listener.warning(unknown);
  }

  const ReadJob& job_;
  FunctionRef<void(Workspace&)> after_piece_;
  std::vector<ListedFile> files_;
  std::vector<FileState> states_;
  std::vector<std::atomic<int64_t>> found_;  // Spans or samples under each path.
  std::atomic<size_t> next_file_ = 0;
  std::atomic<size_t> failed_file_ = SIZE_MAX;
  std::atomic<int64_t> bytes_read_ = 0;

  std::mutex mutex_;  // Guards the rest.
  int64_t failed_piece_ = 0;
  int64_t total_bytes_ = -1;
  std::string error_;
  std::set<std::string> passed_over_;
};

}  // namespace

std::vector<Workspace> read_in_parallel(const ReadJob& job, FunctionRef<void(Workspace&)> after_piece) {
  return ParallelRead(job, after_piece).run();
}

}  // namespace tailgrad
