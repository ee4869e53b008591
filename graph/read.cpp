#include "graph/read.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/threads.h"
#include "graph/assemble.h"
#include "graph/readers/labels.h"
#include "graph/readers/piece_source.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

struct ListedFile {
  std::string path;
  size_t argument;  // Which of the given paths led to it.
  bool named;
};

// Follows links, and enters each folder once.
void list_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<std::string>& files) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string& path = entry.path().native();
    if (is_hidden(std::string_view(path).substr(path.rfind('/') + 1))) continue;
    if (entry.is_directory()) {
      list_folder(entry.path(), seen, files);
    } else if (entry.is_regular_file() || !entry.exists()) {  // A broken link is reported when it is opened.
      files.push_back(path);
    }
  }
}

std::vector<ListedFile> list_files(std::span<const std::string> paths) try {
  std::vector<ListedFile> listed;
  for (size_t argument = 0; argument < paths.size(); ++argument) {
    std::error_code reported_on_opening;
    if (!fs::is_directory(paths[argument], reported_on_opening)) {
      listed.push_back({paths[argument], argument, true});
      continue;
    }
    std::set<fs::path> seen;
    std::vector<std::string> files;
    list_folder(paths[argument], seen, files);
    std::ranges::sort(files);
    for (std::string& file : files) listed.push_back({std::move(file), argument, false});
  }
  return listed;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot read: {}", error.path1().string(), error.code().message());
}

// Threads take a file each, and when none is left they share the pieces of those still open. So unpacking one
// piece overlaps with parsing the others.
class ParallelRead {
 public:
  ParallelRead(std::span<const std::string> paths, Content wanted, const ReadListener& listener,
               const ColumnNames& columns)
      : paths_(paths),
        wanted_(wanted),
        listener_(listener),
        columns_(columns),
        files_(list_files(paths)),
        states_(files_.size()),
        found_(paths.size()) {}

  std::vector<Workspace> run(const TracedServices* services,
                             std::optional<std::string_view> replica_attribute = {}) {
    std::vector<Workspace> workspaces(thread_count());
    parallel_parts(thread_count(), [&](int thread) {
      Workspace workspace{.services = services, .replica_attribute = replica_attribute};
      PieceBuffer buffer;
      for (size_t file = next_file_++; file < files_.size(); file = next_file_++)
        drain(file, buffer, workspace);
      for (size_t file = 0; file < files_.size(); ++file) drain(file, buffer, workspace);
      workspace.json_parser.reset();
      workspaces[thread] = std::move(workspace);
    });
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
  };

  void drain(size_t file, PieceBuffer& buffer, Workspace& workspace) {
    FileState& state = states_[file];
    for (;;) {
      std::unique_lock lock(state.mutex);
      if (state.finished || file >= failed_file_) return;
      const int64_t piece = state.pieces++;
      try {
        if (!state.source) {
          state.source = std::make_unique<PieceSource>(files_[file].path, files_[file].named, wanted_,
                                                       columns_, bytes_read_);
        }
        if (!state.source->next(buffer)) return finish(state);
        lock.unlock();
        found_[files_[file].argument] += buffer.format->read(buffer.piece, workspace);
      } catch (const Error& error) {
        const bool unpacking = lock.owns_lock();
        const std::string& name = !unpacking     ? buffer.file
                                  : state.source ? state.source->name()
                                                 : files_[file].path;
        return note_failure(file, piece, name, error.what());
      }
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

  // The earliest fault in the input is the one reported, whichever thread meets it first.
  void note_failure(size_t file, int64_t piece, const std::string& name, std::string_view cause) {
    const std::lock_guard lock(mutex_);
    if (std::pair(file, piece) > std::pair(failed_file_.load(), failed_piece_)) return;
    failed_file_ = file;
    failed_piece_ = piece;
    error_ = cause.starts_with(name + ": ") ? std::string(cause) : fmt::format("{}: {}", name, cause);
  }

  void report_progress() {
    if (!listener_.progress) return;
    const std::lock_guard lock(mutex_);
    if (total_bytes_ < 0) {
      total_bytes_ = 0;
      for (const ListedFile& file : files_) {
        std::error_code no_size;
        const uintmax_t size = fs::file_size(file.path, no_size);
        total_bytes_ += no_size ? 0 : static_cast<int64_t>(size);
      }
    }
    listener_.progress(bytes_read_, total_bytes_);
  }

  void report_unused() const {
    std::string unknown;
    if (!passed_over_.empty()) {
      const size_t others = passed_over_.size() - 1;
      unknown = fmt::format("passed over {}{}, in no format that tailgrad reads", *passed_over_.begin(),
                            others > 0 ? fmt::format(" and {} more", others) : "");
    }
    for (size_t argument = 0; argument < paths_.size(); ++argument) {
      require(found_[argument] > 0, "{}: holds no {}{}{}", paths_[argument],
              wanted_ == Content::kTraces ? "traces" : "metrics", unknown.empty() ? "" : "; ", unknown);
    }
    if (!unknown.empty() && listener_.warning) listener_.warning(unknown);
  }

  std::span<const std::string> paths_;
  Content wanted_;
  const ReadListener& listener_;
  const ColumnNames& columns_;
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

std::vector<SpanTable> read_tables(std::span<const std::string> paths,
                                   std::optional<std::string_view> replica_attribute,
                                   const ReadListener& listener, const ColumnNames& columns) {
  require(!paths.empty(), "no files of traces were given");
  std::vector<SpanTable> tables;
  std::vector<AccessLog> logs;
  std::vector<CallRows> call_rows;
  for (Workspace& workspace :
       ParallelRead(paths, Content::kTraces, listener, columns).run(nullptr, replica_attribute)) {
    tables.push_back(std::move(workspace.spans));
    logs.push_back(std::move(workspace.access_log));
    call_rows.push_back(std::move(workspace.call_rows));
  }
  link_call_rows(call_rows, tables);
  try {
    tables.push_back(link_access_logs(logs, replica_attribute.has_value()));
  } catch (const Error& error) {
    fail("{}: {}", describe_paths(paths), error.what());
  }
  return tables;
}

}  // namespace

std::string describe_paths(std::span<const std::string> paths) {
  if (paths.size() <= 2) return fmt::format("{}", fmt::join(paths, " and "));
  return fmt::format("{} and {} more", paths[0], paths.size() - 1);
}

Traces read_traces(std::span<const std::string> paths, const ReadListener& listener,
                   const ColumnNames& columns) {
  Traces traces = assemble_traces(read_tables(paths, std::nullopt, listener, columns));
  if (traces.requests.empty()) {
    fail("{}: every trace was dropped ({})", describe_paths(paths), describe_counts(traces.dropped));
  }
  return traces;
}

std::vector<SpanTable> read_spans(std::span<const std::string> paths, std::string_view replica_attribute,
                                  const ReadListener& listener, const ColumnNames& columns) {
  return read_tables(paths, replica_attribute, listener, columns);
}

Metrics read_metrics(std::span<const std::string> paths, std::span<const std::string> services,
                     const ReadListener& listener, const ColumnNames& columns) {
  if (paths.empty()) return {};
  const TracedServices traced(services);
  std::vector<MetricTable> tables;
  for (Workspace& workspace : ParallelRead(paths, Content::kMetrics, listener, columns).run(&traced)) {
    tables.push_back(std::move(workspace.metrics));
  }
  Metrics metrics = fold_metrics(tables);
  if (metrics.empty()) {
    fail("{}: no series has both a reading and a label, such as service or pod, that names a service",
         describe_paths(paths));
  }
  return metrics;
}

}  // namespace tailgrad
