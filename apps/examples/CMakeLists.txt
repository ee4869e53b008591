include_directories(${PROJECT_BINARY_DIR}/include)

add_executable(node_classification node_classification.cpp)
target_link_libraries(node_classification PRIVATE tailgrad::nn)

add_executable(neural_ode neural_ode.cpp)
target_link_libraries(neural_ode PRIVATE tailgrad::nn tailgrad::ode)
