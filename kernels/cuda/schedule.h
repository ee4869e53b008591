#pragma once

#include "kernels/memory.h"
#include "kernels/views.h"

namespace tailgrad::cuda {

// The tasks of a graph with hubs, sorted so that the threads of a block have about equally long ones. That
// pays if the graph is used again, and changes no result. A graph without hubs gets none.
DeviceArray<RowTask> schedule_rows(const Csr& csr);

}  // namespace tailgrad::cuda
