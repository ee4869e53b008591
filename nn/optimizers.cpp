#include "nn/optimizers.h"

#include "kernels/arena.h"
#include "kernels/reduce.h"

namespace tailgrad {

namespace {

template <Real T>
Operand<T> number(double value) {
  return {.constant = static_cast<T>(value)};
}

void check_learning_rate(double rate) {
  require(rate >= 0 && std::isfinite(rate), "the learning rate must be 0 or more, not {}", rate);
}

void check_decay_factor(double factor, std::string_view what) {
  require(factor >= 0 && factor < 1, "{} must be from 0 to under 1, not {}", what, factor);
}

}  // namespace

void Optimizer::clip_gradients(double max_norm) const {
  require(max_norm > 0, "the gradients' largest norm must be above 0, not {}", max_norm);
  const Device device = pack_.options().device;
  const Axes all = flat(pack_.size());
  with_type(pack_.options().dtype, [&]<class T>(T) {
    Scratch scratch(device);
    T* gradients = pack_.gradients<T>();
    T* squares = scratch.take<T>(pack_.size());
    T* total = scratch.take<T>(1);
    run(device, Map<T>{Formula::multiply, all, {squares}, {gradients}, {gradients}});
    run(device, Reduce<T>{Reduction::sum, 1, pack_.size(), 1, squares, {total}});
    run(device, Map<T>{Formula::clip, all, {gradients}, {gradients}, {total, {}}, number<T>(max_norm)});
  });
}

void Sgd::update() {
  check_learning_rate(settings.learning_rate);
  check_decay_factor(settings.momentum, "the momentum");
  const Device device = pack_.options().device;
  const Axes all = flat(pack_.size());
  with_type(pack_.options().dtype, [&]<class T>(T) {
    T* velocity = velocity_.mutable_data<T>();
    run(device, Map<T>{Formula::multiply, all, {velocity}, {velocity}, number<T>(settings.momentum)});
    run(device, Map<T>{Formula::copy, all, {velocity, true}, {pack_.gradients<T>()}});
    run(device, Map<T>{Formula::multiply,
                       all,
                       {pack_.values<T>(), true},
                       {velocity},
                       number<T>(-settings.learning_rate)});
  });
}

void Adam::update() {
  check_learning_rate(settings.learning_rate);
  check_decay_factor(settings.beta1, "Adam's beta1");
  check_decay_factor(settings.beta2, "Adam's beta2");
  require(settings.epsilon > 0, "Adam's epsilon must be above 0, not {}", settings.epsilon);
  const Device device = pack_.options().device;
  with_type(pack_.options().dtype, [&]<class T>(T) {
    T* step_number = step_number_.mutable_data<T>();
    run(device, Map<T>{Formula::copy, flat(1), {step_number, true}, number<T>(1)});
    run(device, AdamStep<T>{settings, pack_.size(), step_number, pack_.gradients<T>(), pack_.values<T>(),
                            means_.mutable_data<T>(), squares_.mutable_data<T>()});
  });
}

}  // namespace tailgrad
