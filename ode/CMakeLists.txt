find_package(hwy REQUIRED)

# Compiles a source file as those of kernels/cpu are: once for each of the same Highway targets.
function(tailgrad_simd_source target source)
  target_sources(${target} PRIVATE ${source})
  target_link_libraries(${target} PRIVATE hwy::hwy)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_DEFINITIONS "$<TARGET_PROPERTY:tailgrad_cpu_kernels,COMPILE_DEFINITIONS>"
    COMPILE_OPTIONS "$<TARGET_PROPERTY:tailgrad_cpu_kernels,COMPILE_OPTIONS>")
endfunction()

tailgrad_library(ode checkpoint.cpp events.cpp solve.cpp step.cpp step_control.cpp)
tailgrad_simd_source(tailgrad_ode weighted_sum.cpp)
target_link_libraries(tailgrad_ode PUBLIC tailgrad::autograd)
