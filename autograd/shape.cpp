#include "autograd/shape.h"

#include <algorithm>
#include <numeric>

namespace tailgrad {

Shape::Shape(std::span<const int64_t> sizes) : rank_(static_cast<int>(sizes.size())) {
  require(rank_ <= kMaxRank, "a tensor has at most {} axes, not {}", kMaxRank, rank_);
  std::ranges::copy(sizes, padded_.end() - rank_);
  double elements = 1;
  for (const int64_t size : sizes) {
    require(size >= 0, "the shape {} has a negative size", *this);
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  require(elements < 0x1p56, "the shape {} is too large", *this);
}

int Shape::slot(int axis) const {
  require(has_axis(axis), "the shape {} has no axis {}", *this, axis);
  return kMaxRank + (axis < 0 ? axis : axis - rank_);
}

Shape Shape::with(int axis, int64_t size) const {
  Axes changed = padded_;
  changed[slot(axis)] = size;
  return Shape(std::span(changed).last(rank_));
}

Shape Shape::without(int axis) const {
  Axes changed = padded_;
  std::shift_right(changed.begin(), changed.begin() + slot(axis) + 1, 1);
  return Shape(std::span(changed).last(rank_ - 1));
}

int64_t Shape::size_before(int axis) const {
  return std::accumulate(padded_.begin(), padded_.begin() + slot(axis), int64_t{1}, std::multiplies());
}

int64_t Shape::size_after(int axis) const {
  return std::accumulate(padded_.begin() + slot(axis) + 1, padded_.end(), int64_t{1}, std::multiplies());
}

Axes Shape::strides() const {
  Axes strides{};
  int64_t stride = 1;
  for (int axis = kMaxRank - 1; axis >= 0; --axis) {
    strides[axis] = padded_[axis] == 1 ? 0 : stride;
    stride *= padded_[axis];
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape.sizes()) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return '[' + sizes + ']';
}

}  // namespace tailgrad
