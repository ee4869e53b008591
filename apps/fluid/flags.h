#pragma once

#include <nlohmann/json_fwd.hpp>

#include "apps/amounts.h"
#include "apps/command_line.h"
#include "ode/fluid/extract.h"
#include "ode/fluid/optimize.h"

// What the fluid commands share.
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
  std::string name = "rk45";

  Option option();
  fluid::Solver chosen() const { return name == "newton" ? fluid::Solver::newton : fluid::Solver::rk45; }
};

Option rate_option(double& rate);
Option fluid_model_option(std::string& path);

// These models are small and the fused op is the CPU's, so only "cuda" takes the GPU.
Device fluid_device(const CommonFlags& common);

// Fails if `output` cannot be written or is one of the inputs. An empty path asks for no output.
void require_fresh_output(const std::string& output, std::span<const std::string> inputs);

// {replica: value}, for a value for each share.
nlohmann::ordered_json by_replica(const fluid::Network& network, std::span<const double> values);
nlohmann::ordered_json by_queue(const fluid::Network& network, std::span<const double> values);

// Such as p95.
std::string percentile_name(double level);

// Warns of the first few, and returns them all.
std::vector<std::string> warn_of_extrapolation(const fluid::Model& model, const fluid::Setting& setting);

}  // namespace tailgrad
