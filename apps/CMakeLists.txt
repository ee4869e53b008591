find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(report)

set(main_sources
  amounts.cpp command_line.cpp inputs.cpp main.cpp outputs.cpp printing.cpp progress.cpp waiting.cpp
  evaluate.cpp job.cpp latency.cpp latency_report.cpp predict.cpp prometheus.cpp resume.cpp train.cpp
  fetch.cpp inspect.cpp simulate.cpp)
set(fluid_sources
  fluid/answers.cpp fluid/control.cpp fluid/experiment.cpp fluid/fit.cpp fluid/flags.cpp
  fluid/optimize.cpp fluid/predict.cpp fluid/report.cpp)
add_executable(tailgrad ${main_sources} ${fluid_sources})
# The fluid commands open their own namespace, so a unity build keeps them apart.
set_target_properties(tailgrad PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${main_sources} PROPERTIES UNITY_GROUP main)
set_source_files_properties(${fluid_sources} PROPERTIES UNITY_GROUP fluid)
target_link_libraries(tailgrad
  PRIVATE tailgrad::fetch tailgrad::fluid tailgrad::pert_gnn tailgrad_page CLI11::CLI11 nlohmann_json::nlohmann_json)
if(MPI_FOUND)
  target_sources(tailgrad PRIVATE job_mpi.cpp)
  target_link_libraries(tailgrad PRIVATE MPI::MPI_CXX)
else()
  target_sources(tailgrad PRIVATE job_absent.cpp)
endif()
# Linked in, so that waiting.cpp runs before it reads its settings.
target_link_libraries(tailgrad PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,libgomp.a>)
target_link_options(tailgrad PRIVATE LINKER:--as-needed)  # Each library that is loaded slows every start.
target_compile_definitions(tailgrad PRIVATE TAILGRAD_VERSION="${PROJECT_VERSION}")
# CLI11 and JSON are slow to optimise fully. -O0 would slow the libraries too, because the linker keeps this
# target's copy of each template that they share.
target_compile_options(tailgrad PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0>)
