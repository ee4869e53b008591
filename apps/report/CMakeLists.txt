# build/report.html is the page with its scripts and without its data. The program embeds it.
find_file(chart_js chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
find_file(dagre_js dagre.min.js PATHS /usr/share/nodejs/dagre/dist REQUIRED)
set(page_js ${CMAKE_CURRENT_SOURCE_DIR}/page.js)
foreach(script chart_js dagre_js page_js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${script}})
  file(READ ${${script}} ${script})
endforeach()
set(template ${PROJECT_BINARY_DIR}/report.html)
configure_file(page.html ${template} @ONLY)

add_library(tailgrad_page OBJECT page.cpp)
target_link_libraries(tailgrad_page PUBLIC tailgrad::base PRIVATE nlohmann_json::nlohmann_json)
# ccache does not look at what #embed reads, so a changed page must change the command line.
file(SHA1 ${template} template_hash)
target_compile_definitions(tailgrad_page PRIVATE
  TAILGRAD_REPORT_TEMPLATE="${template}" TAILGRAD_REPORT_HASH=${template_hash})
target_compile_options(tailgrad_page PRIVATE -O1)  # JSON is slow to optimise fully.
