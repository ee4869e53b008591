# A project of its own, which builds the GCN example as a user would.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

if(TAILGRAD_URL)
  include(FetchContent)
  FetchContent_Declare(tailgrad GIT_REPOSITORY ${TAILGRAD_URL} GIT_TAG ${TAILGRAD_COMMIT} EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(tailgrad)
else()
  find_package(tailgrad 0.1 REQUIRED)
endif()

add_executable(gcn node_classification.cpp)
target_link_libraries(gcn PRIVATE tailgrad::nn)
