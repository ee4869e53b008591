#pragma once

#include <filesystem>

#include "nn/pert_gnn/network.h"

namespace tailgrad::pert {

// How things stood when the training data ended, from which later predictions carry on.
struct Memory {
  int64_t end_us = 0;
  std::vector<Observation> requests;
  std::vector<double> corrections;  // A Calibration::state() for each of kHorizonsUs.
  // For each measured service, a reading of each feature, or NaN.
  std::vector<double> readings;
};

struct Model {
  Settings settings;
  Schema schema;  // With the variants that predictions use.
  Network network;
  std::vector<int> rolling_windows;  // The baseline's, one a quantile.
  Memory memory;

  // To another device or precision.
  void move_to(TensorOptions options);
};

// As a model file has them: JSON.
std::string serialize(const Settings& settings);

// A safetensors file, written whole or not at all. The same model gives the same bytes.
void save(const std::filesystem::path& path, const Model& model);

// To the CPU. Errors name the file and the cause.
Model load(const std::filesystem::path& path);

}  // namespace tailgrad::pert
