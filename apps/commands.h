#pragma once

#include "apps/command_line.h"

// One file each. `common` has its values by the time that a command runs.
namespace tailgrad {

Command fetch_command(const CommonFlags& common);
Command inspect_command(const CommonFlags& common);
Command train_command(const CommonFlags& common);
Command evaluate_command(const CommonFlags& common);
Command predict_command(const CommonFlags& common);
Command simulate_command(const CommonFlags& common);
Command fluid_fit_command(const CommonFlags& common);
Command fluid_predict_command(const CommonFlags& common);
Command fluid_optimize_command(const CommonFlags& common);
Command fluid_control_command(const CommonFlags& common);
Command fluid_experiment_command(const CommonFlags& common);

}  // namespace tailgrad
