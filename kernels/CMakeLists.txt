tailgrad_library(kernels adjacency.cpp arena.cpp graph_batch.cpp index.cpp map.cpp memory.cpp)
target_link_libraries(tailgrad_kernels PUBLIC tailgrad::base)

add_subdirectory(cpu)
add_subdirectory(cuda)
