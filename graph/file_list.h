#pragma once

#include <span>
#include <string>
#include <vector>

namespace tailgrad {

struct ListedFile {
  std::string path;
  size_t argument;  // Which of the given paths led to it.
  bool named;
};

// The paths, with each folder replaced by all the files under it, sorted. Links are followed.
std::vector<ListedFile> list_files(std::span<const std::string> paths);

}  // namespace tailgrad
