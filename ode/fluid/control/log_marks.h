#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace tailgrad::fluid {

// Where some files, and all files in some folders, end now. So what they gain is read without all that came
// before it, even if they are rotated meanwhile.
class LogMarks {
 public:
  explicit LogMarks(std::span<const std::string> paths);

  // Copies the whole lines that were added since, and new files, to files of the same names under `folder`.
  // Returns whether there were any.
  bool copy_news(const std::filesystem::path& folder) const;

 private:
  using Identity = std::pair<dev_t, ino_t>;
  struct Mark {
    int64_t size = 0;
    std::string ending;  // If these bytes change, the file was emptied and filled again.
  };
  struct Held {
    std::filesystem::path path;
    Descriptor file;
  };

  std::vector<std::string> paths_;
  std::map<Identity, Mark> marks_;
  std::vector<Held> held_;  // The files that were named: rotation takes them out of sight.
};

}  // namespace tailgrad::fluid
