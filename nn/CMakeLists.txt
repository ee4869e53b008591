find_package(nlohmann_json REQUIRED)

tailgrad_library(nn graph_layers.cpp layers.cpp model_file.cpp optimizers.cpp parameters.cpp safetensors.cpp)
target_link_libraries(tailgrad_nn PUBLIC tailgrad::autograd PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
