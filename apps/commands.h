#pragma once

#include "apps/command_line.h"

// One file each. `common` has its values by the time that a command runs.
namespace tailgrad {

Command inspect_command(const CommonFlags& common);
Command train_command(const CommonFlags& common);
Command evaluate_command(const CommonFlags& common);
Command predict_command(const CommonFlags& common);
Command simulate_command(const CommonFlags& common);

}  // namespace tailgrad
