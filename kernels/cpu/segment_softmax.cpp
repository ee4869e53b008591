#include "kernels/segment_softmax.h"

#define HWY_TARGET_INCLUDE "kernels/cpu/segment_softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/window-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tailgrad::HWY_NAMESPACE {
namespace {

// Reads a window's part of values [edges, heads].
template <class T>
HWY_INLINE auto reader(const T* values, const int32_t* edge_ids, int64_t heads) {
  return [=](int64_t edge, int64_t head, auto piece)
             TAILGRAD_INLINE { return piece.load(values + edge_ids[edge] * heads + head); };
}

template <class T>
HWY_INLINE auto writer(Output<T> out, const int32_t* edge_ids, int64_t heads) {
  return [=](int64_t edge, int64_t head, auto piece, auto value)
             TAILGRAD_INLINE { put(piece, value, out, edge_ids[edge] * heads + head); };
}

template <class T>
void segment_softmax(const SegmentSoftmax<T>& kernel) {
  const int64_t heads = kernel.heads;
  for_row_shares(kernel.csr, 16 + 4 * heads, [&](int64_t begin, int64_t end) {
    for_windows(kernel.csr, begin, end, [&](const Window& window, Scratch& scratch) {
      const int32_t* ids = kernel.csr.edge_ids + window.first;
      softmax_rows<T>(window, heads, scratch, reader(kernel.logits, ids, heads),
                      writer<T>({kernel.out}, ids, heads));
    });
  });
}

template <class T>
void segment_softmax_backward(const SegmentSoftmaxBackward<T>& kernel) {
  const Csr& csr = kernel.forward.csr;
  const int64_t heads = kernel.forward.heads;
  for_row_shares(csr, 8 + 2 * heads, [&](int64_t begin, int64_t end) {
    for_windows(csr, begin, end, [&](const Window& window, Scratch& /*scratch*/) {
      const int32_t* ids = csr.edge_ids + window.first;
      softmax_rows_backward<T>(window, heads, reader<T>(kernel.forward.out, ids, heads),
                               reader(kernel.dy, ids, heads), writer(kernel.dlogits, ids, heads));
    });
  });
}

}  // namespace
}  // namespace tailgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

TAILGRAD_CPU_KERNEL(SegmentSoftmax, segment_softmax)
TAILGRAD_CPU_KERNEL(SegmentSoftmaxBackward, segment_softmax_backward)
