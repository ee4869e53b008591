#pragma once

#include <cstdint>
#include <vector>

#include "kernels/memory.h"
#include "kernels/views.h"

namespace tailgrad::fluid {

// Eq. 3 takes a queue's jobs per processor to be at least this. A network may push a state below zero.
inline constexpr double kLeastLoad = 1e-12;

// See StateSpace for the order of the entries.
struct FieldPattern {
  struct Link {
    int32_t source, target;
  };
  struct SharedQueue {
    int32_t begin, end;  // Its phases.
    double inverse_processors, smoothing;
  };

  int64_t entries() const { return 2 * int64_t{phases} + std::ssize(links); }

  int32_t phases = 0;
  std::vector<Link> links;
  std::vector<SharedQueue> queues;
};

// Rows of packed matrices are this many doubles apart, or a multiple, so that every vector is aligned.
inline constexpr int64_t kRowAlignment = 8;
constexpr int64_t aligned(int64_t width) {
  return (width + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
}

// A layer of the correcting network. The first has a bias for each row, which holds the row's setting.
struct PackedLayer {
  int64_t in, out;
  DeviceArray<double> weight, transposed;  // With aligned rows.
  int64_t weight_at, bias_at;              // Places in the flat array of all parameters.
};

// One evaluation's few rows make too short a sum for the weights' gradient. So each layer's inputs and its
// outputs' gradients wait here for those of other evaluations.
struct Backlog {
  int64_t size_for(int64_t width) const { return aligned(capacity * width) + kRowAlignment; }
  int64_t size() const {
    int64_t size = 0;
    for (const PackedLayer& layer : layers) size += size_for(layer.in) + size_for(layer.out);
    return size;
  }

  // Adds what waits to the gradient of all parameters.
  void settle(double* gradient);

  std::span<const PackedLayer> layers;
  int64_t capacity;  // In rows, and a multiple of an evaluation's.
  double* values = nullptr;
  int64_t rows = 0;
};

// Eq. 6 and its backward pass, on the CPU.
struct FieldKernel {
  const FieldPattern* pattern;
  std::span<const PackedLayer> layers;
  bool linear;  // Eq. 5: the processor shares are already in the entries.
  int64_t rows;
  const double* x;
  const double* entries;
  const double* parameters;
  double* saved;               // saved_size() values, which the backward pass reads.
  Backlog* backlog = nullptr;  // Its owner settles it after the last backward pass. Null: nothing waits.

  // Any but the first may be null.
  struct Gradients {
    Output<double> x, entries, inflow, parameters;
  };

  int64_t queue_count() const { return linear ? 0 : std::ssize(pattern->queues); }
  int64_t saved_size() const {
    int64_t size = 2 * aligned(rows * queue_count());
    for (size_t i = 1; i < layers.size(); ++i) size += aligned(rows * layers[i].in);
    return size;
  }

  void forward(const double* inflow, double* slope) const;
  void backward(const double* gradient, const Gradients& into) const;
};

}  // namespace tailgrad::fluid
