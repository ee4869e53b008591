#include "graph/file_list.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "graph/readers/unpack.h"

namespace tailgrad {
namespace {

namespace fs = std::filesystem;

// Enters each folder once.
void list_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<std::string>& files) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string& path = entry.path().native();
    if (is_hidden(std::string_view(path).substr(path.rfind('/') + 1))) continue;
    if (entry.is_directory()) {
      list_folder(entry.path(), seen, files);
    } else if (entry.is_regular_file() || !entry.exists()) {  // A broken link is reported when it is opened.
      files.push_back(path);
    }
  }
}

}  // namespace

std::vector<ListedFile> list_files(std::span<const std::string> paths) try {
  std::vector<ListedFile> listed;
  for (size_t argument = 0; argument < paths.size(); ++argument) {
    std::error_code reported_on_opening;
    if (!fs::is_directory(paths[argument], reported_on_opening)) {
      listed.push_back({paths[argument], argument, true});
      continue;
    }
    std::set<fs::path> seen;
    std::vector<std::string> files;
    list_folder(paths[argument], seen, files);
    std::ranges::sort(files);
    for (std::string& file : files) listed.push_back({std::move(file), argument, false});
  }
  return listed;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot read: {}", error.path1().string(), error.code().message());
}

}  // namespace tailgrad
