#include "autograd/op.h"
#include "autograd/ops.h"

namespace tailgrad {

namespace {

// Each derivative is a formula of the gradient and one of the two.
enum class Reads : uint8_t { input, result };

Tensor unary(std::string_view name, const Tensor& x, Formula forward, Formula back, Reads reads) {
  const Op op(name, x);
  const Tensor y = op.result(x.shape());
  return op.typed([&]<class T>(T) {
    op.run(Map<T>{forward, flat(x.size()), {y.mutable_data<T>()}, {x.data<T>()}});
    const T* read = (reads == Reads::input ? x : y).data<T>();
    op.backward(y, [=](Backward& pass) {
      pass.run(Map<T>{back, flat(x.size()), pass.into<T>(x), {pass.gradient<T>()}, {read}});
    });
    return y;
  });
}

}  // namespace

Tensor relu(const Tensor& x) { return unary("relu", x, Formula::relu, Formula::relu_back, Reads::result); }
Tensor elu(const Tensor& x) { return unary("elu", x, Formula::elu, Formula::elu_back, Reads::result); }
Tensor sigmoid(const Tensor& x) {
  return unary("sigmoid", x, Formula::sigmoid, Formula::sigmoid_back, Reads::result);
}
Tensor tanh(const Tensor& x) { return unary("tanh", x, Formula::tanh, Formula::tanh_back, Reads::result); }
Tensor softplus(const Tensor& x) {
  return unary("softplus", x, Formula::softplus, Formula::softplus_back, Reads::input);
}
Tensor exp(const Tensor& x) { return unary("exp", x, Formula::exp, Formula::multiply, Reads::result); }
Tensor log(const Tensor& x) { return unary("log", x, Formula::log, Formula::divide, Reads::input); }
Tensor sqrt(const Tensor& x) { return unary("sqrt", x, Formula::sqrt, Formula::sqrt_back, Reads::result); }
Tensor sin(const Tensor& x) { return unary("sin", x, Formula::sin, Formula::sin_back, Reads::input); }
Tensor cos(const Tensor& x) { return unary("cos", x, Formula::cos, Formula::cos_back, Reads::input); }
Tensor abs(const Tensor& x) { return unary("abs", x, Formula::abs, Formula::abs_back, Reads::input); }

}  // namespace tailgrad
