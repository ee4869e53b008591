#pragma once

#include "nn/safetensors.h"

namespace tailgrad {

// What kind of model a file holds, such as {"tailgrad latency model", 1}.
struct ModelFormat {
  std::string_view name;
  int version;
};

// Writes a safetensors file whose metadata also has `format`, `format_version` and a `checksum` of the rest.
void save_model(const std::filesystem::path& path, const ModelFormat& format, TensorFile file);

// What save_model was given. Another kind of file, another version, and any change to the contents are errors
// that name the file. To edit a file with another program, set its `checksum` to "none".
TensorFile load_model(const std::filesystem::path& path, const ModelFormat& format);

}  // namespace tailgrad
