#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tailgrad {

// Whether a file or folder is one that systems leave among a user's files, such as .DS_Store or __MACOSX.
bool is_hidden(std::string_view name);

// Streams the plain files inside a file: itself, or whatever its archives and compression hold, however
// nested. Damage and a missing end are errors, which leave it to the caller to name the file.
class Unpacker {
 public:
  class Layer;

  // All that the layers have taken from the disk, and given out.
  struct Tally {
    int64_t packed = 0;
    int64_t unpacked = 0;
  };

  // Adds the bytes that it takes from the disk to `bytes_read`.
  Unpacker(const std::string& path, std::atomic<int64_t>& bytes_read);
  ~Unpacker();

  bool next_file();
  // Of the current file, such as traces.tar.gz/monday/1.json.
  const std::string& name() const { return name_; }
  bool in_archive() const { return name_ != path_; }

  // Returns how many bytes it read, which is zero only at the end of the current file.
  size_t read(char* into, size_t capacity);

 private:
  std::string path_;
  std::string name_;
  Tally tally_;
  std::vector<std::unique_ptr<Layer>> layers_;
};

}  // namespace tailgrad
