tailgrad_test(base SOURCES random_test.cpp threads_test.cpp LIBRARIES tailgrad::base)
