#pragma once

#include <array>

#include "autograd/parameter_pack.h"
#include "base/ranks.h"
#include "kernels/adam.h"
#include "kernels/index.h"
#include "nn/parameters.h"

namespace tailgrad {

// What the optimizers share. All their state is on the parameters' device, and nothing is read back from it.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // Scales the gradients down, if need be, so that as one vector they are no longer than `max_norm`.
  void clip_gradients(double max_norm) const { clip_gradients(std::array{this}, max_norm); }
  // The same for the gradients of several optimizers as one vector. They have one precision and device.
  static void clip_gradients(std::span<const Optimizer* const> optimizers, double max_norm);
  // Replaces those gradients with their sums over the ranks, and returns their size in bytes. This does read
  // them back.
  static size_t sum_gradients(std::span<const Optimizer* const> optimizers, const Ranks& ranks);

  // Updates the parameters and forgets the gradients. A parameter that none has reached counts as having
  // zeros.
  void step() {
    update();
    zero_grad();
  }
  void zero_grad() const { pack_.zero_grad(); }

  // What it carries from step to step. Save these with the parameters, and assign to them to resume.
  virtual NamedTensors state() const = 0;

 protected:
  explicit Optimizer(std::span<const Tensor> parameters) : pack_(parameters) {}
  virtual void update() = 0;
  // One zero for each packed value.
  Tensor zero_state() const { return Tensor::zeros({pack_.size()}, pack_.options()); }

  ParameterPack pack_;
};

struct SgdSettings {
  double learning_rate = 1e-2;
  double momentum = 0;
};

// In both optimizers `settings` may be changed between steps, for a schedule.
class Sgd : public Optimizer {
 public:
  explicit Sgd(std::span<const Tensor> parameters, const SgdSettings& settings = {})
      : Optimizer(parameters), settings(settings) {}

  NamedTensors state() const override { return {{"velocity", velocity_}}; }

  SgdSettings settings;

 private:
  void update() override;

  Tensor velocity_ = zero_state();
};

class Adam : public Optimizer {
 public:
  explicit Adam(std::span<const Tensor> parameters, const AdamSettings& settings = {})
      : Optimizer(parameters), settings(settings) {}

  NamedTensors state() const override {
    return {{"means", means_}, {"squares", squares_}, {"step_number", step_number_}};
  }

  AdamSettings settings;

 private:
  void update() override;

  Tensor means_ = zero_state();
  Tensor squares_ = zero_state();
  Tensor step_number_ = Tensor::zeros({}, pack_.options());
};

// Adam for a table, such as an embedding, of which a step uses few rows. A step costs what those rows cost:
// the others, and their moments, stay as they are.
class RowAdam : public Optimizer {
 public:
  explicit RowAdam(const Tensor& table, const AdamSettings& settings = {});

  // A copy of these distinct rows, from which to compute the next step's loss. step() updates them in the
  // table.
  Tensor use(const Index& rows);

  NamedTensors state() const override {
    return {{"means", means_}, {"squares", squares_}, {"step_number", step_number_}};
  }

  AdamSettings settings;

 private:
  void update() override;

  Tensor table_;
  Index rows_;
  Tensor means_ = Tensor::zeros(table_.shape(), table_.options());
  Tensor squares_ = Tensor::zeros(table_.shape(), table_.options());
  Tensor step_number_ = Tensor::zeros({}, table_.options());
};

}  // namespace tailgrad
