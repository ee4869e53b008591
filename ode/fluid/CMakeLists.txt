find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)

tailgrad_library(fluid
  deployment.cpp extract.cpp journeys.cpp phase_type.cpp processor_sharing.cpp recording.cpp
  elu_network.cpp field.cpp flow_solver.cpp network.cpp newton.cpp paper_model.cpp percentile.cpp
  settle.cpp shares.cpp state_space.cpp ude.cpp
  balancer_config.cpp experiment.cpp fit.cpp model.cpp model_file.cpp optimize.cpp training.cpp
  control/controller.cpp control/haproxy.cpp control/log_marks.cpp control/policy.cpp control/state.cpp
  control/window.cpp)
set_source_files_properties(newton.cpp PROPERTIES COMPILE_DEFINITIONS EIGEN_DONT_PARALLELIZE)
tailgrad_simd_source(tailgrad_fluid field_kernel.cpp)
target_link_libraries(tailgrad_fluid
  PUBLIC tailgrad::graph tailgrad::nn tailgrad::ode
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
