#include "nn/optimizers.h"

#include "autograd/ops.h"
#include "autograd/tape.h"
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

template <Real T>
void take_adam_step(Device device, AdamStep<T> step, const Tensor& step_number) {
  check_learning_rate(step.settings.learning_rate);
  check_decay_factor(step.settings.beta1, "Adam's beta1");
  check_decay_factor(step.settings.beta2, "Adam's beta2");
  require(step.settings.epsilon > 0, "Adam's epsilon must be above 0, not {}", step.settings.epsilon);
  step.step_number = step_number.data<T>();
  run(device, Map<T>{Formula::copy, flat(1), {step_number.mutable_data<T>(), true}, number<T>(1)});
  run(device, step);
}

}  // namespace

void Optimizer::clip_gradients(std::span<const Optimizer* const> optimizers, double max_norm) {
  require(max_norm > 0, "the gradients' largest norm must be above 0, not {}", max_norm);
  if (optimizers.empty()) return;
  const auto [dtype, device] = optimizers[0]->pack_.options();
  int64_t size = 0;
  for (const Optimizer* one : optimizers) {
    require(one->pack_.options() == optimizers[0]->pack_.options(),
            "gradients that are clipped together need one precision and device");
    size += one->pack_.size();
  }
  with_type(dtype, [&]<class T>(T) {
    Scratch scratch(device);
    T* squares = scratch.take<T>(size);
    T* total = scratch.take<T>(1);
    for (T* next = squares; const Optimizer* one : optimizers) {
      T* gradients = one->pack_.gradients<T>();
      run(device, Map<T>{Formula::multiply, flat(one->pack_.size()), {next}, {gradients}, {gradients}});
      next += one->pack_.size();
    }
    run(device, Reduce<T>{Reduction::sum, 1, size, 1, squares, {total}});
    for (const Optimizer* one : optimizers) {
      T* gradients = one->pack_.gradients<T>();
      run(device, Map<T>{Formula::clip,
                         flat(one->pack_.size()),
                         {gradients},
                         {gradients},
                         {total, {}},
                         number<T>(max_norm)});
    }
  });
}

size_t Optimizer::sum_gradients(std::span<const Optimizer* const> optimizers, const Ranks& ranks) {
  if (optimizers.empty()) return 0;
  size_t size = 0;
  for (const Optimizer* one : optimizers) size += one->pack_.size();
  const DType dtype = optimizers[0]->pack_.options().dtype;
  with_type(dtype, [&]<class T>(T) {
    Scratch scratch(Device::cpu);
    T* all = scratch.take<T>(size);
    for (T* next = all; const Optimizer* one : optimizers) {
      const ParameterPack& pack = one->pack_;
      copy_bytes(Device::cpu, next, pack.options().device, pack.gradients<T>(), pack.size() * sizeof(T));
      next += pack.size();
    }
    ranks.sum(std::span(all, size));
    for (const T* next = all; const Optimizer* one : optimizers) {
      const ParameterPack& pack = one->pack_;
      copy_bytes(pack.options().device, pack.gradients<T>(), Device::cpu, next, pack.size() * sizeof(T));
      next += pack.size();
    }
  });
  return size * size_of(dtype);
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
  with_type(pack_.options().dtype, [&]<class T>(T) {
    take_adam_step<T>(pack_.options().device,
                      {settings, pack_.size(), nullptr, pack_.gradients<T>(), pack_.values<T>(),
                       means_.mutable_data<T>(), squares_.mutable_data<T>()},
                      step_number_);
  });
}

RowAdam::RowAdam(const Tensor& table, const AdamSettings& settings)
    : Optimizer(std::array{Tensor::zeros({0}, table.options()).as_parameter()}),
      settings(settings),
      table_(table) {
  require(table.shape().rank() > 0 && table.shape().size_after(0) > 0, "the shape {} has no rows to update",
          table.shape());
  rows_ = Index({}, table.shape()[0], table.device());
}

Tensor RowAdam::use(const Index& rows) {
  const NoGrad only_a_copy;
  const std::array used{gather(table_, rows).as_parameter()};
  pack_ = ParameterPack(used);
  rows_ = rows;
  return used[0];
}

void RowAdam::update() {
  const int64_t width = table_.shape().size_after(0);
  with_type(table_.dtype(), [&]<class T>(T) {
    take_adam_step<T>(
        table_.device(),
        {settings, rows_.size() * width, nullptr, pack_.gradients<T>(), table_.mutable_data<T>(),
         means_.mutable_data<T>(), squares_.mutable_data<T>(), rows_.ids().data(), width},
        step_number_);
  });
}

}  // namespace tailgrad
