#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/function_ref.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(const fs::path& path, std::string_view action, int code = errno) {
  fail("{}: cannot {}: {}", path.string(), action, std::generic_category().message(code));
}

// New contents on their way to a path. They go to another file in its folder, which commit() renames.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) : path_(path), target_(path) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    check(exists || (errno == ENOENT && path.has_filename()));
    if (exists && S_ISDIR(old.st_mode)) fail_with_errno(path, "write", EISDIR);
    check(!exists || ::access(path.c_str(), W_OK) == 0);
    if (exists && !S_ISREG(old.st_mode)) return;

    std::error_code ignored;
    while (fs::is_symlink(target_, ignored)) target_ = target_.parent_path() / fs::read_symlink(target_);
    // A file with no name vanishes with a killed process. NFS cannot make one, and naming it needs /proc.
    file_ = Descriptor(::open((target_.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!file_ || !fs::exists(path_in_proc(), ignored)) {
      take_hidden_name([&](const char* name) {
        file_ = Descriptor(::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        return static_cast<bool>(file_);
      });
    }
    if (exists) ::fchmod(file_.get(), old.st_mode & 0777);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  ~Replacement() {
    if (!hidden_.empty()) ::unlink(hidden_.c_str());
  }

  void commit(std::string_view contents) {
    const bool in_place = !file_;
    if (in_place) file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    check(static_cast<bool>(file_));
    while (!contents.empty()) {
      const ssize_t written = ::write(file_.get(), contents.data(), contents.size());
      check(written >= 0 || errno == EINTR);
      contents.remove_prefix(std::max<ssize_t>(written, 0));
    }
    if (in_place) return;
    check(::fsync(file_.get()) == 0);
    if (hidden_.empty()) {
      take_hidden_name([&](const char* name) {
        return ::linkat(AT_FDCWD, path_in_proc().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
      });
    }
    check(::rename(hidden_.c_str(), target_.c_str()) == 0);
    hidden_.clear();
  }

 private:
  void check(bool done) const {
    if (!done) fail_with_errno(path_, "write");
  }

  std::string path_in_proc() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

  // Calls create(name) until it finds a name that is free.
  void take_hidden_name(FunctionRef<bool(const char*)> create) {
    for (int attempt = 0; hidden_.empty(); ++attempt) {
      const fs::path name = target_.parent_path() / fmt::format(".tailgrad-{}-{}.part", ::getpid(), attempt);
      if (create(name.c_str())) hidden_ = name;
      check(!hidden_.empty() || errno == EEXIST);
    }
  }

  fs::path path_;
  fs::path target_;
  fs::path hidden_;
  Descriptor file_;
};

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!descriptor_) fail_with_errno(path_, "read");
}

size_t InputFile::read(char* into, size_t capacity) {
  for (;;) {
    const ssize_t count = ::read(descriptor_.get(), into, capacity);
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno(path_, "read");
  }
}

std::string read_file(const fs::path& path) {
  InputFile file(path);
  std::error_code no_size;
  const size_t expected = fs::file_size(path, no_size);
  std::string contents(no_size ? 4096 : expected + 1, '\0');
  size_t size = 0;
  while (const size_t count = file.read(contents.data() + size, contents.size() - size)) {
    size += count;
    if (size == contents.size()) contents.resize(2 * size);
  }
  contents.resize(size);
  return contents;
}

std::string read_text_file(const fs::path& path) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  std::string text = read_file(path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

void write_file(const fs::path& path, std::string_view contents) { Replacement(path).commit(contents); }

void require_writable(const fs::path& path) { const Replacement trial(path); }

bool is_vacant(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  return !fs::exists(status) || (fs::is_directory(status) && fs::is_empty(path));
}

}  // namespace tailgrad
