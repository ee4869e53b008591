# Only its headers: loading libcurl and the 30 libraries that it needs would slow every command's start.
find_package(CURL REQUIRED)

tailgrad_library(fetch fetch.cpp server.cpp)
target_include_directories(tailgrad_fetch SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(tailgrad_fetch PUBLIC tailgrad::graph PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
