cmake_minimum_required(VERSION 3.25)
project(tailgrad VERSION 0.1.0 LANGUAGES CXX)

option(TAILGRAD_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(TAILGRAD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TAILGRAD_BENCH "Build tailgrad_bench" ${PROJECT_IS_TOP_LEVEL})
option(TAILGRAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)

add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(kernels)
add_subdirectory(autograd)
add_subdirectory(nn)
add_subdirectory(ode)

add_subdirectory(apps)
add_subdirectory(apps/examples)
if(TAILGRAD_BENCH)
  add_subdirectory(bench)
endif()

if(TAILGRAD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
