find_package(Python3 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  return()
endif()

# The race's cases need PyTorch, from the Python that TAILGRAD_PYTHON names.
foreach(suite Benchmark SlowRace)
  add_test(NAME bench.${suite} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/bench_test.py ${suite})
  set_tests_properties(bench.${suite} PROPERTIES TIMEOUT 300 SKIP_REGULAR_EXPRESSION "OK .skipped"
                       ENVIRONMENT "TAILGRAD_BENCH=$<TARGET_FILE:tailgrad_bench>;PYTHONPATH=${PROJECT_SOURCE_DIR}")
endforeach()
