#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace tailgrad {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string last_system_error() { return std::generic_category().message(errno); }

Descriptor locked(const std::filesystem::path& path, std::string_view rival) {
  const int access = std::filesystem::is_directory(path) ? O_RDONLY : O_RDWR | O_CREAT;
  Descriptor lock(::open(path.c_str(), access | O_CLOEXEC, 0666));
  if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) fail("{}: {} is using it", path.string(), rival);
  fail("{}: cannot lock: {}", path.string(), last_system_error());
}

}  // namespace tailgrad
