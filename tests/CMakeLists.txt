find_package(GTest REQUIRED)
include(GoogleTest)

# tailgrad_test(<name> SOURCES ... LIBRARIES ...) builds <name>_test and registers its cases with CTest.
function(tailgrad_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Test bodies compile in half the time this way, and the code under test keeps its own flags.
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300)
endfunction()

# fuzz/run builds this with Clang. The target is here for the linter and for editors.
add_library(fuzz_target OBJECT EXCLUDE_FROM_ALL fuzz/target.cpp)
target_link_libraries(fuzz_target PRIVATE tailgrad::fluid tailgrad::pert_gnn)

add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(autograd)
add_subdirectory(nn)
add_subdirectory(nn/pert_gnn)
add_subdirectory(ode)
add_subdirectory(apps)
add_subdirectory(kernels/cpu)
add_subdirectory(cuda)
if(TAILGRAD_BENCH)
  add_subdirectory(bench)
endif()

add_test(NAME docs.Docs COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/docs_test.py)
