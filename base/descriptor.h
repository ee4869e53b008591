#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace tailgrad {

// Owns an open file or socket. A negative number is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// What errno says.
std::string last_system_error();

// Holds a folder, or a file that is made if need be, until the descriptor is closed or the process dies. If
// another process holds it, the error says that `rival` is using it.
Descriptor locked(const std::filesystem::path& path, std::string_view rival);

}  // namespace tailgrad
