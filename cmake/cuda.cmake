include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  find_program(nvcc nvcc NO_CACHE)
  if(nvcc)
    message(WARNING "${nvcc} cannot compile, so this build has no CUDA. If it refuses this GCC, "
                    "set CUDAHOSTCXX to an older g++, and configure again with --fresh.")
  else()
    message(STATUS "nvcc was not found: building without CUDA")
  endif()
  return()
endif()

find_package(CUDAToolkit REQUIRED)
if(CUDAToolkit_VERSION VERSION_LESS 12.0)
  message(STATUS "CUDA ${CUDAToolkit_VERSION} has no C++20: building without CUDA")
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES 80)
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)  # nvcc's newest, so the headers that kernels include keep to it

# A kernel that spills registers is a warning, and an error with this option.
option(TAILGRAD_NO_SPILLS "Fail the build if a CUDA kernel spills registers" OFF)
set(TAILGRAD_PTXAS_OPTIONS -Xptxas=--warn-on-spills)
if(TAILGRAD_NO_SPILLS)
  list(APPEND TAILGRAD_PTXAS_OPTIONS -Xptxas=--warning-as-error)
endif()

function(tailgrad_cuda_settings target)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF UNITY_BUILD OFF)
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)
  # One translation to PTX serves both cards, and newer ones compile that PTX when they first run it.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-arch=compute_80;-code=sm_80$<COMMA>sm_90$<COMMA>compute_80>")
endfunction()
