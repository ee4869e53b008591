find_package(hwy REQUIRED)

tailgrad_test(cpu_kernels SOURCES attention_test.cpp dense_test.cpp math_test.cpp
  LIBRARIES tailgrad::kernels hwy::hwy)
