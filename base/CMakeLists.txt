find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tailgrad_library(base error.cpp files.cpp threads.cpp)
target_link_libraries(tailgrad_base PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX)
