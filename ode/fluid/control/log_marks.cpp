#include "ode/fluid/control/log_marks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "base/error.h"
#include "base/function_ref.h"
#include "graph/readers/format.h"
#include "graph/readers/unpack.h"

namespace tailgrad::fluid {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kEndingBytes = 256;
constexpr int64_t kLongestLine = 1 << 16;
constexpr int64_t kMostNewMiB = 1024;

struct stat status_of(const Descriptor& file) {
  struct stat status{};
  ::fstat(file.get(), &status);
  return status;
}

// Fewer where the file starts or ends.
std::string bytes_of(const Descriptor& file, int64_t begin, int64_t end) {
  begin = std::max<int64_t>(begin, 0);
  std::string bytes(end - begin, '\0');
  const ssize_t count = ::pread(file.get(), bytes.data(), bytes.size(), begin);
  if (count < 0) fail("cannot read a log: {}", last_system_error());
  bytes.resize(count);
  return bytes;
}

// A path that is missing may be in the middle of its rotation.
void open_each(std::span<const std::string> paths,
               FunctionRef<void(const fs::path&, Descriptor, bool named)> visit) try {
  const auto open = [&](const fs::path& path, bool named) {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file && errno == ENOENT) return;
    if (!file) fail("{}: cannot read: {}", path.string(), last_system_error());
    require(S_ISREG(status_of(file).st_mode), "{}: only files and folders can be followed", path.string());
    visit(path, std::move(file), named);
  };
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      open(path, true);
      continue;
    }
    for (fs::recursive_directory_iterator entry(path); entry != std::default_sentinel; ++entry) {
      if (is_hidden(entry->path().filename().native())) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        open(entry->path(), false);
      }
    }
  }
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot read: {}", error.path1().string(), error.code().message());
}

// From the line that holds the byte at `from`. A line that is still being written is left out.
std::string text_since(const Descriptor& file, const fs::path& path, int64_t from) {
  const int64_t size = status_of(file).st_size;
  if (size <= from) return {};
  require(size - from <= kMostNewMiB << 20, "{}: it grew by over {} MiB: shorten --interval", path.string(),
          kMostNewMiB);
  const std::string before = bytes_of(file, from - kLongestLine, from);
  const int64_t start = from - std::ssize(before) + static_cast<int64_t>(before.rfind('\n') + 1);
  std::string text = bytes_of(file, start, size);
  const bool is_csv = path.extension() == ".csv";
  if (from > 0 || is_csv || is_haproxy_log(text) || is_access_log(text)) text.resize(text.rfind('\n') + 1);
  if (is_csv && start > 0 && !text.empty()) {
    const std::string head = bytes_of(file, 0, kLongestLine);
    text.insert(0, head, 0, head.find('\n') + 1);
  }
  return text;
}

}  // namespace

LogMarks::LogMarks(std::span<const std::string> paths) : paths_(paths.begin(), paths.end()) {
  open_each(paths_, [&](const fs::path& path, Descriptor file, bool named) {
    const struct stat status = status_of(file);
    const Identity identity(status.st_dev, status.st_ino);
    marks_[identity] = {status.st_size, bytes_of(file, status.st_size - kEndingBytes, status.st_size)};
    if (named) held_.push_back({path, std::move(file)});
  });
}

bool LogMarks::copy_news(const fs::path& folder) const {
  std::set<Identity> seen;
  int copies = 0;
  const auto copy = [&](const fs::path& path, const Descriptor& file) {
    const struct stat status = status_of(file);
    const Identity identity(status.st_dev, status.st_ino);
    if (!seen.insert(identity).second) return;
    const Mark mark = marks_.contains(identity) ? marks_.at(identity) : Mark();
    const bool goes_on = bytes_of(file, mark.size - kEndingBytes, mark.size) == mark.ending;
    const std::string text = text_since(file, path, goes_on ? mark.size : 0);
    if (text.empty()) return;
    const fs::path target = folder / std::to_string(copies++) / path.filename();
    fs::create_directory(target.parent_path());
    require((std::ofstream(target, std::ios::binary) << text << std::flush).good(), "{}: cannot write",
            target.string());
  };
  for (const Held& held : held_) copy(held.path, held.file);
  open_each(paths_, [&](const fs::path& path, Descriptor file, bool) { copy(path, file); });
  return copies > 0;
}

}  // namespace tailgrad::fluid
