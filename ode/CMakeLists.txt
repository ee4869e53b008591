find_package(hwy REQUIRED)

tailgrad_library(ode checkpoint.cpp events.cpp solve.cpp step.cpp step_control.cpp)
tailgrad_simd_source(tailgrad_ode weighted_sum.cpp)
target_link_libraries(tailgrad_ode PUBLIC tailgrad::autograd)
