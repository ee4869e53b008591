#pragma once

#include <string>
#include <vector>

namespace tailgrad {

// Also for paths at which there is nothing yet.
bool is_same_file(const std::string& a, const std::string& b);

// Fails if an output cannot be written, or is also an input or another output. An empty path asks for none.
void require_safe_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs);

}  // namespace tailgrad
