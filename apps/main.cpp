#include "apps/commands.h"

int main(int argc, char** argv) {
  using namespace tailgrad;
  CommonFlags common;
  const std::vector<Command> commands = {
      fetch_command(common),         inspect_command(common),          train_command(common),
      evaluate_command(common),      predict_command(common),          simulate_command(common),
      fluid_fit_command(common),     fluid_predict_command(common),    fluid_optimize_command(common),
      fluid_control_command(common), fluid_experiment_command(common),
  };
  return run_command_line(commands, common, argc, argv);
}
