#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tailgrad {

// A file or pipe, read from start to end. Errors name the path and the cause.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // Returns how many bytes it read, which is zero only at the end.
  size_t read(char* into, size_t capacity);

 private:
  std::filesystem::path path_;
  int descriptor_;
};

std::string read_file(const std::filesystem::path& path);

// Whatever happens to the process or the disk, `path` holds either its old contents or all of `contents`.
// A symbolic link is followed, and a device or pipe is written to directly.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Fails as write_file would for want of a folder or a permission, so that long work need not be done first.
void require_writable(const std::filesystem::path& path);

}  // namespace tailgrad
