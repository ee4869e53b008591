#include "autograd/ops.h"
#include "autograd/ops/broadcast.h"
#include "kernels/softmax.h"

namespace tailgrad {

Tensor cross_entropy(const Tensor& logits, const Index& labels) {
  Op op("cross_entropy", logits);
  op.require_device(labels.device());
  const Shape shape{labels.size(), labels.range()};
  op.require(logits.shape() == shape, "the logits have the shape {}, but the labels need {}", logits.shape(),
             shape);
  op.require(labels.size() > 0, "there are no labels");
  const Tensor losses = op.result({shape[0], 1});
  return op.typed([&]<class T>(T) {
    T* slopes = op.saved<T>(shape.size());
    op.run(CrossEntropy<T>{shape[0], shape[1], logits.data<T>(), labels.ids().data(),
                           losses.mutable_data<T>(), slopes});
    op.backward(losses, [=](Backward& pass) {
      pass.run(map_over<T>(shape, Formula::multiply, pass.into<T>(logits),
                           {pass.gradient<T>(), losses.shape().strides()}, {slopes, shape.strides()}));
    });
    return mean(losses);
  });
}

Tensor mse(const Tensor& prediction, const Tensor& target) {
  // Broadcasting [n, 1] against [n] would give a plausible, wrong loss.
  Op("mse", prediction, target)
      .require_fit(prediction.shape() == target.shape(), prediction, target, "they must be equal");
  const Tensor error = prediction - target;
  return mean(error * error);
}

Tensor pinball(const Tensor& prediction, const Tensor& target, const Tensor& tau) {
  const Op op("pinball", prediction, target, tau);
  const Shape& shape = prediction.shape();
  op.require_fit(broadcasts_to(target.shape(), shape), prediction, target,
                 "the target must broadcast to the prediction");
  op.require_fit(broadcasts_to(tau.shape(), shape), prediction, tau, "tau must broadcast to the prediction");
  op.require(!tau.requires_grad(), "tau cannot be learned");
  const Tensor y = op.result(shape);
  return op.typed([&]<class T>(T) {
    const auto apply = [=](Formula formula, T* out) {
      return map_over<T>(shape, formula, {out}, operand<T>(prediction), operand<T>(target), operand<T>(tau));
    };
    op.run(apply(Formula::pinball, y.mutable_data<T>()));
    op.backward(y, [=](Backward& pass) {
      T* slopes = pass.scratch<T>(shape.size());
      const Operand<T> slope{slopes, shape.strides()};
      pass.run(apply(Formula::pinball_slope, slopes));
      chain(pass, prediction, shape, Formula::multiply, slope);
      if (!target.requires_grad()) return;
      pass.run(map_over<T>(shape, Formula::multiply, {slopes}, slope, {.constant = -1}));
      chain(pass, target, shape, Formula::multiply, slope);
    });
    return y;
  });
}

}  // namespace tailgrad
