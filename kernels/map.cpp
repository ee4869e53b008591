#include "kernels/map.h"

#include <algorithm>

namespace tailgrad {

template <class T>
Map<T> Map<T>::merged() const {
  Map result = *this;
  for (Operand<T>* operand : {&result.a, &result.b, &result.c}) {
    if (operand->data == nullptr) operand->strides = {};
  }
  if (extents[0] == 1 && extents[1] == 1 && extents[2] == 1) return result;

  const std::array all_strides{&result.out_strides, &result.a.strides, &result.b.strides, &result.c.strides};
  result.extents = flat(1);
  int outermost = kMaxRank;
  for (int axis = kMaxRank - 1; axis >= 0; --axis) {
    if (extents[axis] == 1) continue;
    const auto continues = [&](const Axes* strides) {
      return (*strides)[axis] == (*strides)[outermost] * result.extents[outermost];
    };
    if (outermost == kMaxRank || !std::ranges::all_of(all_strides, continues)) {
      --outermost;
      for (Axes* strides : all_strides) (*strides)[outermost] = (*strides)[axis];
    }
    result.extents[outermost] *= extents[axis];
  }
  return result;
}

template Map<float> Map<float>::merged() const;
template Map<double> Map<double>::merged() const;

}  // namespace tailgrad
