include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc was not found: building without CUDA")
  return()
endif()

find_package(CUDAToolkit REQUIRED)
if(CUDAToolkit_VERSION VERSION_LESS 12.0)
  message(STATUS "CUDA ${CUDAToolkit_VERSION} has no C++20: building without CUDA")
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES 80)
enable_language(CUDA)
# CMake 3.25 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

# A kernel that spills registers is a warning, and an error with this option.
option(TAILGRAD_NO_SPILLS "Fail the build if a CUDA kernel spills registers" OFF)
set(TAILGRAD_PTXAS_OPTIONS -Xptxas=--warn-on-spills)
if(TAILGRAD_NO_SPILLS)
  list(APPEND TAILGRAD_PTXAS_OPTIONS -Xptxas=--warning-as-error)
endif()
