# All the launchers in one file, for nvcc and for the test harness.
file(GLOB launchers RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS *.cu)
list(REMOVE_ITEM launchers kernels/cuda/thrust.cu)
set(launcher_files ${launchers})
list(TRANSFORM launchers REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN launchers "" includes)
set(launchers ${CMAKE_CURRENT_BINARY_DIR}/launchers.cu)
file(CONFIGURE OUTPUT ${launchers} CONTENT "${includes}")

if(NOT CMAKE_CUDA_COMPILER_LOADED)
  # absent.cpp gets each kernel that a launcher instantiates, and the headers that declare them.
  file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ../*.h)
  list(FILTER headers EXCLUDE REGEX -inl)
  list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN headers "" absent)
  foreach(launcher IN LISTS launcher_files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${launcher})
    file(STRINGS ${PROJECT_SOURCE_DIR}/${launcher} kernels REGEX "^TAILGRAD_INSTANTIATE")
    string(REGEX REPLACE "TAILGRAD_INSTANTIATE.([A-Za-z0-9]+), cuda.[\\;]*" "TAILGRAD_ABSENT(\\1)\n" kernels "${kernels}")
    string(APPEND absent "${kernels}")
  endforeach()
  file(CONFIGURE OUTPUT absent_kernels.h CONTENT "${absent}")
  target_sources(tailgrad_kernels PRIVATE absent.cpp)
  # An object of its own, so that the fiber harness can replace it.
  set_source_files_properties(absent.cpp TARGET_DIRECTORY tailgrad_kernels PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
  return()
endif()

add_library(tailgrad_cuda_kernels OBJECT ${launchers} cublas.cpp runtime.cpp sparse_product.cpp thrust.cu)
target_link_libraries(tailgrad_cuda_kernels PRIVATE tailgrad::base CUDA::cudart_static)
tailgrad_cuda_settings(tailgrad_cuda_kernels)
set_source_files_properties(${launchers} PROPERTIES COMPILE_OPTIONS "${TAILGRAD_PTXAS_OPTIONS}")

target_sources(tailgrad_kernels PRIVATE $<TARGET_OBJECTS:tailgrad_cuda_kernels>)
target_link_libraries(tailgrad_kernels PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
# Where cuBLAS and cuSPARSE are looked for, besides the system's own folders.
target_link_options(tailgrad_kernels INTERFACE "LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}")
