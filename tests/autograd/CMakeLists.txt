find_package(hwy REQUIRED)

add_library(op_table STATIC
  op_table.cpp op_table/elementary.cpp op_table/fused.cpp op_table/graphs.cpp op_table/paths.cpp
  op_table/training.cpp)
target_link_libraries(op_table PUBLIC tailgrad::nn)
# The cases are quick to run but slow to optimise. Drawing and comparing values is the other way round.
target_compile_options(op_table PRIVATE -O0)
set_source_files_properties(op_table.cpp PROPERTIES COMPILE_OPTIONS -O1)

tailgrad_test(autograd SOURCES op_table_test.cpp tape_test.cpp LIBRARIES op_table hwy::hwy)
