find_package(hwy REQUIRED)
find_package(LibArchive REQUIRED)
find_package(rapidcheck REQUIRED)

tailgrad_test(graph
  SOURCES access_log_test.cpp assemble_test.cpp graphs_test.cpp metrics_test.cpp properties_test.cpp read_traces_test.cpp
          scenario_file_test.cpp simulator_test.cpp unpack_test.cpp critical_path_test.cpp formats_test.cpp
          scale_test.cpp csv_test.cpp
  LIBRARIES tailgrad::graph hwy::hwy LibArchive::LibArchive rapidcheck)
