#include "apps/commands.h"

int main(int argc, char** argv) {
  using namespace tailgrad;
  CommonFlags common;
  const std::vector<Command> commands = {
      inspect_command(common),
      train_command(common),
      evaluate_command(common),
      predict_command(common),
      simulate_command(common),
  };
  return run_command_line(commands, common, argc, argv);
}
