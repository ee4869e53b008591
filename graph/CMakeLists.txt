find_package(hwy REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

tailgrad_library(graph
  access_log.cpp origin.cpp readers/envoy.cpp readers/haproxy.cpp
  assemble.cpp call_tree.cpp catalog.cpp critical_path.cpp draw.cpp graphs.cpp history.cpp metric_table.cpp
  metrics.cpp read.cpp file_list.cpp parallel_read.cpp prepared.cpp spill.cpp
  span_table.cpp span_tree.cpp structure.cpp summary.cpp times.cpp traces.cpp variants.cpp whole_traces.cpp
  readers/csv.cpp readers/format.cpp readers/jaeger.cpp readers/labels.cpp readers/numbers.cpp
  readers/piece_source.cpp readers/prometheus.cpp readers/unpack.cpp
  call_rows.cpp names.cpp readers/json.cpp readers/metric_csv.cpp readers/otlp.cpp readers/span_csv.cpp
  readers/span_text.cpp readers/zipkin.cpp
  simulator/alibaba.cpp simulator/arrivals.cpp simulator/built_in.cpp simulator/call_plan.cpp
  simulator/conditions.cpp simulator/in_memory.cpp simulator/recording.cpp simulator/sampled.cpp
  simulator/scenario.cpp simulator/scenario_file.cpp simulator/simulator.cpp simulator/writers.cpp)
target_include_directories(tailgrad_graph SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
tailgrad_simd_source(tailgrad_graph readers/boundaries.cpp)
target_link_libraries(tailgrad_graph
  PUBLIC tailgrad::base
  PRIVATE LibArchive::LibArchive nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)

add_subdirectory(fetch)
