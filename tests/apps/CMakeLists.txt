find_package(nlohmann_json REQUIRED)

tailgrad_test(apps SOURCES fluid_test.cpp inspect_simulate_test.cpp latency_test.cpp
  LIBRARIES tailgrad::base nlohmann_json::nlohmann_json)
target_compile_definitions(apps_test PRIVATE
  TAILGRAD_PROGRAM="$<TARGET_FILE:tailgrad>" TAILGRAD_TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
add_dependencies(apps_test tailgrad)

foreach(suite Mock RealServers)
  add_test(NAME apps.Fetch.${suite} COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/fetch_test.py ${suite})
  set_tests_properties(apps.Fetch.${suite} PROPERTIES
    ENVIRONMENT TAILGRAD_PROGRAM=$<TARGET_FILE:tailgrad> SKIP_REGULAR_EXPRESSION "OK \\(skipped" TIMEOUT 60)
endforeach()

# These mostly sleep.
foreach(suite Guards SlowConvergence SlowServer SlowOutages)
  add_test(NAME apps.Control.${suite} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/control_test.py ${suite})
  set_tests_properties(apps.Control.${suite} PROPERTIES
    ENVIRONMENT TAILGRAD_PROGRAM=$<TARGET_FILE:tailgrad> SKIP_REGULAR_EXPRESSION "OK \\(skipped" TIMEOUT 120)
endforeach()
# It compares measured costs, which another test's load would distort.
set_tests_properties(apps.Control.SlowConvergence PROPERTIES RUN_SERIAL ON)

foreach(suite Exports Flags Snippets SlowReports)
  add_test(NAME apps.Output.${suite} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/output_test.py ${suite})
  set_tests_properties(apps.Output.${suite} PROPERTIES
    ENVIRONMENT TAILGRAD_PROGRAM=$<TARGET_FILE:tailgrad> SKIP_REGULAR_EXPRESSION "OK \\(skipped" TIMEOUT 300)
endforeach()

foreach(suite Prepared Ranks SlowFailures SlowNetwork)
  add_test(NAME apps.Scale.${suite} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/scale_test.py ${suite})
  set_tests_properties(apps.Scale.${suite} PROPERTIES
    ENVIRONMENT "TAILGRAD_PROGRAM=$<TARGET_FILE:tailgrad>;TAILGRAD_MPIRUN=$<$<BOOL:${MPI_FOUND}>:${MPIEXEC_EXECUTABLE}>"
    SKIP_REGULAR_EXPRESSION "OK \\(skipped" TIMEOUT 300)
endforeach()
