tailgrad_test(pert_gnn SOURCES data_test.cpp model_test.cpp scale_test.cpp step_test.cpp what_if_test.cpp
  LIBRARIES tailgrad::pert_gnn)
target_compile_definitions(pert_gnn_test PRIVATE TAILGRAD_TWIN="${PROJECT_SOURCE_DIR}/tests/twin/compare.py")
