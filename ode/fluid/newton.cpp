// The Jacobian of Eq. 6 is J = W^T D + U V, and is never formed. D = d theta / dx is a diagonal plus one
// outer product for each queue. U is the network's last layer and V the Jacobian of the layers before it, so
// U V has the rank of one hidden layer. Sherman, Morrison and Woodbury's formulas then leave only solves with
// W.

#include "ode/fluid/newton.h"

#include <Eigen/LU>

#include "autograd/op.h"

namespace tailgrad::fluid {
namespace {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;

constexpr int kMostIterations = 50;
constexpr int kMostHalvings = 13;     // Of a step.
constexpr double kTolerance = 1e-11;  // For a step, relative to the state.

Eigen::Map<const Vector> row_in(const Tensor& x, int64_t row) {
  return {x.data<double>() + row * x.shape()[-1], x.shape()[-1]};
}

// [out, in], since Eigen stores columns.
Eigen::Map<const Matrix> matrix_of(const Layer& layer) {
  return {layer.weight.data<double>(), layer.weight.shape()[1], layer.weight.shape()[0]};
}

auto part_of(auto& values, const FieldPattern::SharedQueue& queue) {
  return values.segment(queue.begin, queue.end - queue.begin);
}

// One row of the field, linearised at x.
class Root {
 public:
  Root(const StateSpace& space, const Field& field, int64_t row)
      : space_(space), entries_(row_in(field.rates.entries, row)), row_(row) {}

  bool find(const Field& field) {
    const Vector unaided = solved(space_.downstream, -row_in(field.rates.inflow, row_));
    if (!start_from(unaided)) return false;
    if (field.network.empty()) return true;

    // The residual is measured in jobs, as W^-T F = theta(x) - unaided + W^-T NN(x).
    const auto last = matrix_of(field.network.back());
    Matrix carried(last.rows(), last.cols());
    for (int64_t i = 0; i < last.cols(); ++i) carried.col(i) = solved(space_.downstream, last.col(i));
    const Vector offset = solved(space_.downstream, row_in(field.network.back().bias, 0)) - unaided;
    const auto residual_at = [&](const Vector& at) -> Vector {
      move_to(at);
      return served() + carried * hidden(field) + offset;
    };
    Vector residual = residual_at(Vector(x));
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      z_ = carried;
      for (int64_t i = 0; i < z_.cols(); ++i) z_.col(i) = unshared(z_.col(i));
      coupling_.compute(Matrix::Identity(z_.cols(), z_.cols()) + v_ * z_);
      Vector step = unshared(residual);
      step -= z_ * coupling_.solve(v_ * step);
      if (step.norm() <= kTolerance * x.norm()) return true;

      const Vector from = x;
      const double before = residual.norm();
      for (int halvings = 0;; ++halvings) {
        residual = residual_at(from - std::ldexp(1.0, -halvings) * step);
        if (residual.norm() < before) break;
        // Near capacity, rounding stops the residual first.
        if (halvings == kMostHalvings) return step.norm() <= std::sqrt(kTolerance) * x.norm();
      }
    }
    return false;
  }

  // J^-T b.
  Vector adjoint(Vector b) const {
    if (z_.size() > 0) b -= v_.transpose() * Vector(coupling_.transpose().solve(z_.transpose() * b));
    for (size_t i = 0; i < shares_.size(); ++i) {
      const auto& queue = space_.pattern.queues[i];
      auto own = part_of(b, queue);
      own = (own.array() + shares_[i].crowding * own.dot(part_of(x, queue))) / shares_[i].share;
    }
    return solved(space_.upstream, b);
  }

  Vector x;

 private:
  // Of a queue with n jobs: g of Eq. 3, and (n / k)^z / n.
  struct Share {
    double share, crowding;
  };

  Vector solved(const FlowSolver& solver, const Vector& b) const {
    Vector y(b.size());
    solver.solve(entries_.data(), b.data(), y.data());
    return y;
  }

  // Inverts Eq. 3. Without a network, that is the root.
  bool start_from(Vector theta) {
    for (const auto& queue : space_.pattern.queues) {
      const double busy = std::max(part_of(theta, queue).sum() * queue.inverse_processors, 0.0);
      if (!(busy < 1)) return false;
      part_of(theta, queue) /= std::pow(1 - std::pow(busy, queue.smoothing), 1 / queue.smoothing);
    }
    move_to(theta);
    return x.allFinite();
  }

  void move_to(const Vector& at) {
    x = at;
    shares_.clear();
    for (const auto& queue : space_.pattern.queues) {
      const double jobs = part_of(x, queue).sum();
      const double load = jobs * queue.inverse_processors;
      const double power = std::pow(std::max(load, kLeastLoad), queue.smoothing);
      shares_.push_back({std::pow(1 + power, -1 / queue.smoothing), load > kLeastLoad ? power / jobs : 0});
    }
  }

  // theta(x).
  Vector served() const {
    Vector theta = x;
    for (size_t i = 0; i < shares_.size(); ++i) part_of(theta, space_.pattern.queues[i]) *= shares_[i].share;
    return theta;
  }

  // D^-1 b.
  Vector unshared(Vector b) const {
    for (size_t i = 0; i < shares_.size(); ++i) {
      const auto& queue = space_.pattern.queues[i];
      auto own = part_of(b, queue);
      own = (own + part_of(x, queue) * (shares_[i].crowding * own.sum())) / shares_[i].share;
    }
    return b;
  }

  // The last hidden layer at x. It also sets V.
  Vector hidden(const Field& field) {
    Vector values = x;
    for (size_t i = 0; i + 1 < field.network.size(); ++i) {
      const Layer& layer = field.network[i];
      const Vector sums = matrix_of(layer) * values + row_in(layer.bias, i == 0 ? row_ : 0);
      const Vector slopes = sums.array().min(0).exp();
      values = sums.array().max(0) + slopes.array() - 1;
      v_ = slopes.asDiagonal() * (i == 0 ? Matrix(matrix_of(layer)) : Matrix(matrix_of(layer) * v_));
    }
    return values;
  }

  const StateSpace& space_;
  Vector entries_;
  int64_t row_;
  std::vector<Share> shares_;
  Matrix v_, z_;                          // V, and Z = (W^T D)^-1 U.
  Eigen::PartialPivLU<Matrix> coupling_;  // I + V Z.
};

}  // namespace

std::optional<Tensor> newton_steady_state(const StateSpace& space, const Field& field) {
  require(space.device() == Device::cpu, "Newton's method runs only on the CPU");
  const Shape shape = field.rates.inflow.shape();
  const auto roots = std::make_shared<std::vector<Root>>();
  std::vector<double> values;
  for (int64_t row = 0; row < shape[0]; ++row) {
    Root& root = roots->emplace_back(space, field, row);
    if (!root.find(field)) return std::nullopt;
    values.insert(values.end(), root.x.begin(), root.x.end());
  }

  // dx = -J^-1 dF, where F is the field at the fixed root. So the tape needs one evaluation of it.
  const Tensor slope = fused_dynamics(space, field)(0, Tensor::from(values, shape, {DType::float64}));
  const Op op("steady state", slope);
  const Tensor x = op.result(shape);
  std::ranges::copy(values, x.mutable_data<double>());
  op.backward(x, [roots, slope, phases = shape[1]](Backward& pass) {
    const Output<double> into = pass.into<double>(slope);
    if (!into.accumulate) std::fill_n(into.data, slope.size(), 0);
    for (int64_t row = 0; row < std::ssize(*roots); ++row) {
      Eigen::Map<Vector>(into.data + row * phases, phases) -=
          (*roots)[row].adjoint(Eigen::Map<const Vector>(pass.gradient<double>() + row * phases, phases));
    }
  });
  return x;
}

}  // namespace tailgrad::fluid
