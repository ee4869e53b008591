find_package(date REQUIRED)
find_package(nlohmann_json REQUIRED)

tailgrad_library(graph
  assemble.cpp call_tree.cpp catalog.cpp graphs.cpp history.cpp metrics.cpp span_tree.cpp structure.cpp
  times.cpp traces.cpp variants.cpp)
target_link_libraries(tailgrad_graph PUBLIC tailgrad::base PRIVATE date::date nlohmann_json::nlohmann_json)
