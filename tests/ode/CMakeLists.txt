tailgrad_test(ode SOURCES solve_test.cpp LIBRARIES tailgrad::ode)
