# All the launchers in one file, for nvcc and for the test harness.
set(launchers adam dropout edge_attention gather gemm graph_attention layer_norm longest_path lstm map
              message_passing reduce schedule segment_softmax softmax time2vec topology)
list(TRANSFORM launchers REPLACE "(.+)" "#include \"kernels/cuda/\\1.cu\"\n")
list(JOIN launchers "" includes)
set(launchers ${CMAKE_CURRENT_BINARY_DIR}/launchers.cu)
file(CONFIGURE OUTPUT ${launchers} CONTENT "${includes}")

if(NOT CMAKE_CUDA_COMPILER_LOADED)
  target_sources(tailgrad_kernels PRIVATE absent.cpp)
  # An object of its own, so that the fiber harness can replace it.
  set_source_files_properties(absent.cpp TARGET_DIRECTORY tailgrad_kernels PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  return()
endif()

add_library(tailgrad_cuda_kernels OBJECT ${launchers} cublas.cpp runtime.cpp sparse_product.cpp thrust.cu)
target_link_libraries(tailgrad_cuda_kernels PRIVATE tailgrad::base CUDA::cudart_static)
target_compile_definitions(tailgrad_cuda_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)
# One translation to PTX serves both cards, and newer ones compile that PTX when they first run it.
set_target_properties(tailgrad_cuda_kernels PROPERTIES CUDA_ARCHITECTURES OFF UNITY_BUILD OFF)
target_compile_options(tailgrad_cuda_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-arch=compute_80;-code=sm_80$<COMMA>sm_90$<COMMA>compute_80>")
set_source_files_properties(${launchers} PROPERTIES COMPILE_OPTIONS "${TAILGRAD_PTXAS_OPTIONS}")

target_sources(tailgrad_kernels PRIVATE $<TARGET_OBJECTS:tailgrad_cuda_kernels>)
target_link_libraries(tailgrad_kernels PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
# Where cuBLAS and cuSPARSE are looked for, besides the system's own folders.
target_link_options(tailgrad_kernels INTERFACE "LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}")
