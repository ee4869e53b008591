find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(hwy REQUIRED)

# Each file in rows/ registers its own rows.
file(GLOB rows CONFIGURE_DEPENDS rows/*.cpp)
add_executable(tailgrad_bench dump.cpp flags.cpp ladder/cpu.cpp main.cpp problem.cpp timing.cpp work.cpp ${rows})
target_link_libraries(tailgrad_bench PRIVATE benchmark::benchmark CLI11::CLI11 hwy::hwy
  tailgrad::fluid
  tailgrad::graph
  tailgrad::pert_gnn
  tailgrad::nn)
set_target_properties(tailgrad_bench PROPERTIES UNITY_BUILD OFF)  # A new row need not know the others' names.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O1)  # CLI11 is slow to optimise

if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(tailgrad_bench PRIVATE ladder/cuda.cu)
  tailgrad_cuda_settings(tailgrad_bench)
  set_source_files_properties(rows/ladder.cpp PROPERTIES COMPILE_DEFINITIONS TAILGRAD_CUDA_LADDER)
endif()
