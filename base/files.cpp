#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(const fs::path& path, std::string_view action, int code = errno) {
  fail("{}: cannot {}: {}", path.string(), action, std::generic_category().message(code));
}

// New contents on their way to a path. They go to a hidden file beside it until commit() renames that.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) : path_(path), target_(path) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    if (!exists && (errno != ENOENT || !path.has_filename())) fail_with_errno(path, "write");
    if (exists && S_ISDIR(old.st_mode)) fail_with_errno(path, "write", EISDIR);
    if (exists && ::access(path.c_str(), W_OK) != 0) fail_with_errno(path, "write");
    if (exists && !S_ISREG(old.st_mode)) return;

    std::error_code ignored;
    while (fs::is_symlink(target_, ignored)) target_ = target_.parent_path() / fs::read_symlink(target_);
    for (int attempt = 0; descriptor_ < 0; ++attempt) {
      temporary_ = target_.parent_path() / fmt::format(".tailgrad-{}-{}.part", ::getpid(), attempt);
      descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (descriptor_ < 0 && errno != EEXIST) fail_with_errno(path, "write");
    }
    if (exists) ::fchmod(descriptor_, old.st_mode & 0777);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  ~Replacement() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void commit(std::string_view contents) {
    const bool in_place = temporary_.empty();
    if (in_place) descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    check(descriptor_ >= 0);
    while (!contents.empty()) {
      const ssize_t written = ::write(descriptor_, contents.data(), contents.size());
      check(written >= 0 || errno == EINTR);
      contents.remove_prefix(std::max<ssize_t>(written, 0));
    }
    if (in_place) return;
    check(::fsync(descriptor_) == 0);
    check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  void check(bool done) const {
    if (!done) fail_with_errno(path_, "write");
  }

  fs::path path_;
  fs::path target_;
  fs::path temporary_;
  int descriptor_ = -1;
};

}  // namespace

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_with_errno(path_, "read");
}

InputFile::~InputFile() { ::close(descriptor_); }

size_t InputFile::read(char* into, size_t capacity) {
  for (;;) {
    const ssize_t count = ::read(descriptor_, into, capacity);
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

void write_file(const fs::path& path, std::string_view contents) { Replacement(path).commit(contents); }

void require_writable(const fs::path& path) { const Replacement trial(path); }

}  // namespace tailgrad
