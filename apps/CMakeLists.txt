find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tailgrad
  command_line.cpp inputs.cpp main.cpp printing.cpp progress.cpp
  evaluate.cpp latency.cpp predict.cpp resume.cpp train.cpp
  fluid/experiment.cpp fluid/fit.cpp fluid/flags.cpp fluid/optimize.cpp fluid/predict.cpp fluid/report.cpp
  fetch.cpp inspect.cpp simulate.cpp)
target_link_libraries(tailgrad
  PRIVATE tailgrad::fetch tailgrad::fluid tailgrad::pert_gnn CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tailgrad PRIVATE TAILGRAD_VERSION="${PROJECT_VERSION}")
# Flags and printing take no time to run, and CLI11 and JSON compile several times faster unoptimised.
target_compile_options(tailgrad PRIVATE -O0)
