target_sources(tailgrad_kernels PRIVATE absent.cpp)
