#include "apps/outputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"

namespace tailgrad {

bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (a.empty() || b.empty()) return a == b;
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    const fs::path found = fs::weakly_canonical(fs::absolute(path), ignored);
    return found.empty() ? fs::path(path) : found;
  };
  return fs::equivalent(a, b, ignored) || resolved(a) == resolved(b);
}

void require_safe_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    require_writable(output);
    if (std::filesystem::is_other(output)) continue;  // Such as /dev/null, which has nothing to lose.
    require(std::ranges::none_of(inputs, [&](const std::string& path) { return is_same_file(output, path); }),
            "{}: is named twice, and would be overwritten", output);
    inputs.push_back(output);
  }
}

}  // namespace tailgrad
