find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tailgrad
  command_line.cpp inputs.cpp main.cpp printing.cpp progress.cpp
  evaluate.cpp latency.cpp predict.cpp resume.cpp train.cpp
  fluid/experiment.cpp fluid/fit.cpp fluid/flags.cpp fluid/optimize.cpp fluid/predict.cpp fluid/report.cpp
  fetch.cpp inspect.cpp simulate.cpp)
target_link_libraries(tailgrad PRIVATE tailgrad::fetch tailgrad::fluid tailgrad::pert_gnn CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 compiles several times faster unoptimised, and parsing a command line takes no time either way.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS TAILGRAD_VERSION="${PROJECT_VERSION}")
file(GLOB fluid_commands fluid/*.cpp)
set_source_files_properties(${fluid_commands} PROPERTIES COMPILE_OPTIONS -O0)
