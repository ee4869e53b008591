tailgrad_test(nn SOURCES layers_test.cpp model_file_test.cpp LIBRARIES tailgrad::nn)

add_test(NAME nn.Example.LabelsNineInTenNodes COMMAND node_classification)
set_tests_properties(nn.Example.LabelsNineInTenNodes PROPERTIES
  PASS_REGULAR_EXPRESSION "step 60: loss [0-9.]+, accuracy (9[0-9]|100)[.][0-9]%\n$")
