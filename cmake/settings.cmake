if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "tailgrad needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Set CXX, and configure again with --fresh.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning would rule out unity builds.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Compiling a target's files in batches shortens the build. In return, a file's private names must differ from its
# neighbours'. The sanitize build joins them all, which checks that.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
if(TAILGRAD_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=address,undefined)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

# Defines tailgrad_<name> and its alias tailgrad::<name>. Headers are included from the project's root.
function(tailgrad_library name)
  add_library(tailgrad_${name} STATIC ${ARGN})
  add_library(tailgrad::${name} ALIAS tailgrad_${name})
  set_target_properties(tailgrad_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(tailgrad_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(tailgrad_${name} PUBLIC cxx_std_23)
endfunction()

# Compiles a source file as those of kernels/cpu are: once for each of the same Highway targets.
function(tailgrad_simd_source target source)
  target_sources(${target} PRIVATE ${source})
  target_link_libraries(${target} PRIVATE hwy::hwy)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_DEFINITIONS "$<TARGET_PROPERTY:tailgrad_cpu_kernels,COMPILE_DEFINITIONS>"
    COMPILE_OPTIONS "$<TARGET_PROPERTY:tailgrad_cpu_kernels,COMPILE_OPTIONS>")
endfunction()
