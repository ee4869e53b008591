find_package(hwy REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tailgrad_cpu_kernels OBJECT ${sources})
target_link_libraries(tailgrad_cpu_kernels PRIVATE tailgrad::base hwy::hwy)
# Highway has each file include itself once for each instruction set.
set_target_properties(tailgrad_cpu_kernels PROPERTIES UNITY_BUILD OFF)
target_sources(tailgrad_kernels PRIVATE $<TARGET_OBJECTS:tailgrad_cpu_kernels>)
target_link_libraries(tailgrad_kernels PRIVATE hwy::hwy)

# The loops are vectorised and unrolled in the source, so -O3 would only add code. Every fused multiply-add
# is spelled out, so that a backward pass recomputes the very bits of its forward pass.
target_compile_options(tailgrad_cpu_kernels PRIVATE $<$<CONFIG:Release>:-O2> -ffp-contract=off)
set_source_files_properties(topology.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)  # plain loops

# AVX-512, AVX2 and SSSE3 on x86-64; NEON on aarch64, since SVE's vectors cannot be kept in arrays.
target_compile_definitions(tailgrad_cpu_kernels PRIVATE HWY_WANT_SSSE3=1
  "HWY_DISABLED_TARGETS=(HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(TAILGRAD_SANITIZE)
  # Instrumented code compiles slowly, so build only the target that this machine would pick.
  target_compile_definitions(tailgrad_cpu_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
  target_compile_options(tailgrad_cpu_kernels PRIVATE -O1 -march=native)
endif()
