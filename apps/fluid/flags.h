#pragma once

#include "apps/amounts.h"
#include "apps/command_line.h"
#include "ode/fluid/extract.h"
#include "ode/fluid/optimize.h"

// The flags that several fluid commands have.
namespace tailgrad {

std::map<std::string, double> parse_processors(std::span<const std::string> lists);
// Sets the goal's level and limit.
void parse_limit(std::string_view text, fluid::Goal& goal);

Option processors_option(std::vector<std::string>& lists);
std::vector<Option> reading_options(fluid::ReadSettings& reading);

struct RecordingFlags {
  std::vector<std::string> paths, replicas, processors;
  std::string base;
  fluid::ReadSettings reading;
  int phases = 3;

  std::vector<Option> options();
  fluid::Extraction extract() const;
};

struct GoalFlags {
  std::vector<std::string> costs;
  std::string limit;
  double rate = 0;

  std::vector<Option> options();
  fluid::Goal goal_for(const fluid::Network& network) const;
};

struct SolverFlag {
  std::string name = "auto";

  Option option();
  fluid::Solver chosen() const;
};

Option rate_option(double& rate);
Option fluid_model_option(std::string& path);

// These models are small and the fused op is the CPU's, so only "cuda" takes the GPU.
Device fluid_device(const CommonFlags& common);

}  // namespace tailgrad
