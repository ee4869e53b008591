find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)

tailgrad_library(fluid
  deployment.cpp extract.cpp journeys.cpp phase_type.cpp recording.cpp sharing.cpp
  elu_network.cpp field.cpp network.cpp paper_model.cpp percentile.cpp settle.cpp state_space.cpp ude.cpp
  balancer_config.cpp experiment.cpp fit.cpp model.cpp model_file.cpp optimize.cpp training.cpp)
tailgrad_simd_source(tailgrad_fluid field_kernel.cpp)
target_link_libraries(tailgrad_fluid
  PUBLIC tailgrad::graph tailgrad::nn tailgrad::ode
  PRIVATE nlohmann_json::nlohmann_json)
