#include "apps/commands.h"

int main(int argc, char** argv) {
  using namespace tailgrad;
  CommonFlags common;
  const auto with = [](Command command, std::vector<std::string> examples) {
    command.examples = std::move(examples);
    return command;
  };
  const std::vector<Command> commands = {
      with(fetch_command(common), {"--jaeger http://localhost:16686 --since 1h -o data"}),
      with(inspect_command(common), {"traces/ --metrics metrics/", "traces/ --dot pert | dot -Tsvg -O"}),
      with(train_command(common), {"traces/ --metrics metrics/ -o model.safetensors --report train.html"}),
      with(evaluate_command(common), {"model.safetensors next-week/ --horizon 1h"}),
      with(predict_command(common), {"model.safetensors --at +1h", "model.safetensors --explain",
                                     "model.safetensors --scale cart=2 --limit p95=300ms"}),
      with(simulate_command(common), {"social-network -o data", "shop --print-scenario > mine.json"}),
      with(fluid_fit_command(common), {"recordings/* --processors 4 -o weights.safetensors"}),
      with(fluid_predict_command(common), {"weights.safetensors --weights backend-v1=30,backend-v2=70"}),
      with(fluid_optimize_command(common),
           {"weights.safetensors --cost backend-v1=3,backend-v2=1 --limit p95=450ms"}),
      with(fluid_experiment_command(common),
           {"face/p0[1357]0 --test face/p090 --cost backend-v1=3,backend-v2=1 --limit p95=450ms -o figures"}),
      with(fluid_control_command(common), {"haproxy.log --socket admin.sock --backend app --state app.state "
                                           "--cost big=3,small=1 --limit p95=300ms"}),
  };
  return run_command_line(commands, common, argc, argv);
}
