find_package(nlohmann_json REQUIRED)

tailgrad_library(pert_gnn
  batch.cpp calibration.cpp checkpoint.cpp dataset.cpp evaluation.cpp fixed_step.cpp history_features.cpp
  lookalikes.cpp mixture.cpp model.cpp network.cpp paths.cpp predictor.cpp readings.cpp schema.cpp scoring.cpp
  settings.cpp timeline.cpp topology.cpp trainer.cpp training.cpp updater.cpp what_if.cpp)
target_link_libraries(tailgrad_pert_gnn PUBLIC tailgrad::nn tailgrad::graph PRIVATE nlohmann_json::nlohmann_json)
