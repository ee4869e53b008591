#include "kernels/cuda/map.cuh"

namespace tailgrad {

using namespace cuda;

template <class T>
void Map<T>::cuda() const {
  const Map map = merged();
  // Each axis costs a division for every point.
  const auto kernel = size() == map.extents[3]                    ? map_kernel<T, 1>
                      : size() == map.extents[2] * map.extents[3] ? map_kernel<T, 2>
                                                                  : map_kernel<T, kMaxRank>;
  launch_threads(kernel, ceil_div(size(), kPointsPerThread), map, size());
}

TAILGRAD_INSTANTIATE(Map, cuda);

}  // namespace tailgrad
