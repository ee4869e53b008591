find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

tailgrad_library(base descriptor.cpp diagram.cpp error.cpp files.cpp pages.cpp text.cpp threads.cpp)
if(NOT PROJECT_IS_TOP_LEVEL)
  target_include_directories(tailgrad_base INTERFACE ${PROJECT_BINARY_DIR}/include)
endif()
target_link_libraries(tailgrad_base PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX)
