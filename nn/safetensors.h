#pragma once

#include <filesystem>

#include "nn/parameters.h"

namespace tailgrad {

// The contents of a safetensors file.
struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;  // UTF-8
};

// Writes the file whole or not at all. The same contents give the same bytes, from any device.
void save_safetensors(const std::filesystem::path& path, const TensorFile& file);

// Reads float32 and float64 tensors to the CPU. Errors name the file and the cause.
TensorFile load_safetensors(const std::filesystem::path& path);

// A tensor's values as the file stores them.
std::string stored_bytes(const Tensor& tensor);

}  // namespace tailgrad
