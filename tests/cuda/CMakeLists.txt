add_library(cuda_agreement STATIC agreement.cpp)
target_link_libraries(cuda_agreement PUBLIC op_table tailgrad::pert_gnn GTest::gtest)
target_compile_options(cuda_agreement PRIVATE -O0)

tailgrad_test(card SOURCES card_test.cpp LIBRARIES cuda_agreement tailgrad::ode)

# The harness relies on ASan to see overruns, so only that build has it.
if(NOT TAILGRAD_SANITIZE)
  return()
endif()

find_package(Boost REQUIRED COMPONENTS context)
configure_file(${PROJECT_BINARY_DIR}/kernels/cuda/launchers.cu launchers.cpp COPYONLY)

# These objects define all that absent.cpp would, so the linker never takes that from the kernels' library.
add_library(fiber_harness OBJECT harness/fibers.cpp harness/stand_ins.cpp launchers.cpp)
target_include_directories(fiber_harness BEFORE PUBLIC harness)
target_compile_options(fiber_harness PUBLIC -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_libraries(fiber_harness PUBLIC tailgrad::base Boost::context)
# These are much of the run time, and no part of what is tested.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/launchers.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(harness/fibers.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
set_source_files_properties(harness/stand_ins.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=undefined")

tailgrad_test(harness SOURCES harness_test.cpp ladder_test.cpp planted_bugs_test.cpp LIBRARIES fiber_harness cuda_agreement)
