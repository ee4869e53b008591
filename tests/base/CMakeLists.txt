tailgrad_test(base SOURCES files_test.cpp random_test.cpp threads_test.cpp LIBRARIES tailgrad::base)
