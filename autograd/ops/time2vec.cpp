#include "kernels/time2vec.h"

#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

Tensor time2vec(const Tensor& times, const Tensor& frequencies, const Tensor& phases) {
  const Op op("time2vec", times, frequencies, phases);
  op.require_fit(times.shape().rank() == 1 && frequencies.shape().rank() == 1, times, frequencies,
                 "expected times [rows] and frequencies [width]");
  op.require_fit(phases.shape() == frequencies.shape(), frequencies, phases,
                 "each frequency needs one phase");
  const Tensor y = op.result({times.size(), frequencies.size()});
  return op.typed([&]<class T>(T) {
    const EncodeTimes<T> forward{times.size(),          frequencies.size(), times.data<T>(),
                                 frequencies.data<T>(), phases.data<T>(),   y.mutable_data<T>()};
    op.run(forward);
    op.backward(y, [=](Backward& pass) {
      pass.run(EncodeTimesBackward<T>{forward, pass.gradient<T>(), pass.into<T>(times),
                                      pass.into_or_scratch<T>(frequencies), pass.into_or_scratch<T>(phases)});
    });
    return y;
  });
}

}  // namespace tailgrad
