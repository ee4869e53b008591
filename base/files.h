#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace tailgrad {

// A file or pipe, read from start to end. Errors name the path and the cause.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  // Returns how many bytes it read, which is zero only at the end.
  size_t read(char* into, size_t capacity);

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

std::string read_file(const std::filesystem::path& path);
// The same, less the byte-order mark that some editors put first.
std::string read_text_file(const std::filesystem::path& path);

// Whatever happens to the process or the disk, `path` holds either its old contents or all of `contents`.
// A symbolic link is followed, and a device or pipe is written to directly.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Fails as write_file would for want of a folder or a permission, so that long work need not be done first.
void require_writable(const std::filesystem::path& path);

// Whether there is nothing, or an empty folder: a folder can be renamed to such a path, and loses nothing.
bool is_vacant(const std::filesystem::path& path);

}  // namespace tailgrad
