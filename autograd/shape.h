#pragma once

#include <initializer_list>
#include <span>
#include <string>

#include "base/error.h"
#include "kernels/map.h"

namespace tailgrad {

// The sizes of up to kMaxRank axes. A scalar has none.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  int64_t size() const { return padded_[0] * padded_[1] * padded_[2] * padded_[3]; }
  std::span<const int64_t> sizes() const { return std::span(padded_).last(rank_); }

  // Negative axes count from the end.
  bool has_axis(int axis) const { return axis >= -rank_ && axis < rank_; }
  int64_t operator[](int axis) const { return padded_[slot(axis)]; }
  Shape with(int axis, int64_t size) const;
  Shape without(int axis) const;
  // The product of the sizes before, or after, `axis`.
  int64_t size_before(int axis) const;
  int64_t size_after(int axis) const;
  // The same elements as three axes, with `axis` in the middle.
  Shape around(int axis) const { return {size_before(axis), (*this)[axis], size_after(axis)}; }

  // With leading 1s up to kMaxRank.
  const Axes& padded() const { return padded_; }
  // Row-major, with 0 for an axis of size 1, which is how it broadcasts.
  Axes strides() const;

  bool operator==(const Shape&) const = default;

 private:
  int slot(int axis) const;

  Axes padded_{1, 1, 1, 1};
  int rank_ = 0;
};

std::string to_string(const Shape& shape);

}  // namespace tailgrad

template <>
struct fmt::formatter<tailgrad::Shape> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const tailgrad::Shape& shape, format_context& context) {
    return fmt::format_to(context.out(), "{}", to_string(shape));
  }
};
