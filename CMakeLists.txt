cmake_minimum_required(VERSION 4.4)
project(tailgrad VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Autodiff and GNNs, with tools for the latency and load balancing of microservices")

option(TAILGRAD_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(TAILGRAD_TOOLS "Build the readers and the tailgrad command, besides the framework" ${PROJECT_IS_TOP_LEVEL})
option(TAILGRAD_TESTS "Build the tests, which need the tools" ${TAILGRAD_TOOLS})
option(TAILGRAD_BENCH "Build tailgrad_bench, which needs the tools" ${TAILGRAD_TOOLS})
option(TAILGRAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(GNUInstallDirs)
include(cmake/settings.cmake)
if(TAILGRAD_CUDA)
  include(cmake/cuda.cmake)
endif()

set(TAILGRAD_FRAMEWORK base kernels autograd nn ode)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tailgrad)
foreach(folder IN LISTS TAILGRAD_FRAMEWORK)
  # So that users write <tailgrad/nn/layers.h> whether or not it is installed.
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/include/tailgrad/${folder} SYMBOLIC)
  add_subdirectory(${folder})
endforeach()

if(TAILGRAD_TOOLS)
  add_subdirectory(graph)
  add_subdirectory(nn/pert_gnn)
  add_subdirectory(ode/fluid)
  add_subdirectory(apps)
  add_subdirectory(apps/examples)
endif()
if(TAILGRAD_BENCH)
  add_subdirectory(bench)
endif()

if(TAILGRAD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
