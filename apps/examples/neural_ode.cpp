// Learns the dynamics of a damped oscillator from one trajectory, by differentiating through the solver.

#include <tailgrad/autograd/choose_device.h>
#include <tailgrad/nn/layers.h>
#include <tailgrad/nn/optimizers.h>
#include <tailgrad/ode/solve.h>

using namespace tailgrad;

int main() {
  const TensorOptions options{.device = choose_device("auto").device};
  SolveOptions solver{.rtol = 1e-4, .atol = 1e-6};
  for (int i = 1; i <= 20; ++i) solver.times.push_back(0.2 * i);
  const Tensor start = Tensor::from({1, 0}, {1, 2}, options);
  const auto trajectory = [&](const Dynamics& f) {
    return concat(solve(f, start, 0, solver.times.back(), solver).states, 0);
  };

  const Tensor spring = Tensor::from({-0.1, 1, -1, -0.1}, {2, 2}, options);
  const Tensor observed = trajectory([&](double, const Tensor& y) { return matmul(y, spring); });

  const Parameters parameters(0, options);
  const Linear hidden(parameters / "hidden", 2, 32);
  const Linear out(parameters / "out", 32, 2);
  Adam adam(parameters.list(), {.learning_rate = 0.02});
  Tape tape;
  for (int step = 0; step <= 300; ++step) {
    const Tensor loss =
        mse(trajectory([&](double, const Tensor& y) { return out(tanh(hidden(y))); }), observed);
    if (step % 50 == 0) fmt::print("step {:3}  mean squared error {:.6f}\n", step, loss.item());
    tape.backward(loss);
    adam.step();
    tape.clear();
  }
}
