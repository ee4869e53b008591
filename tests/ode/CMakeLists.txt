tailgrad_test(ode SOURCES solve_test.cpp LIBRARIES tailgrad::ode)

find_package(nlohmann_json REQUIRED)
tailgrad_test(fluid SOURCES fluid/control_test.cpp fluid/extract_test.cpp fluid/model_test.cpp
  fluid/newton_test.cpp
  LIBRARIES tailgrad::fluid nlohmann_json::nlohmann_json)
