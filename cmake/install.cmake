# The command, the framework as a CMake package, and a .deb of both.
include(CMakePackageConfigHelpers)

set(framework_targets ${TAILGRAD_FRAMEWORK})
list(TRANSFORM framework_targets PREPEND tailgrad_)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tailgrad)
install(TARGETS ${framework_targets} EXPORT tailgrad INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tailgrad NAMESPACE tailgrad:: FILE tailgrad-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/tailgrad-config.cmake.in tailgrad-config.cmake @ONLY)
write_basic_package_version_file(tailgrad-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tailgrad-config.cmake ${PROJECT_BINARY_DIR}/tailgrad-config-version.cmake
        DESTINATION ${package_folder})

# Installed headers name each other as tailgrad/x/y.h, so that a user's own base/ or nn/ cannot stand in for ours.
set(patterns ${TAILGRAD_FRAMEWORK})
list(TRANSFORM patterns APPEND /*.h)
file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${patterns} autograd/ops/*.h)
list(FILTER headers EXCLUDE REGEX -inl)
install(CODE "
  foreach(header ${headers} kernels/cuda/runtime.h)
    file(READ \"${PROJECT_SOURCE_DIR}/\${header}\" text)
    string(REPLACE [[#include \"]] [[#include \"tailgrad/]] text \"\${text}\")
    file(WRITE \"${PROJECT_BINARY_DIR}/installed/tailgrad/\${header}\" \"\${text}\")
  endforeach()")
install(DIRECTORY ${PROJECT_BINARY_DIR}/installed/tailgrad TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

if(TAILGRAD_TOOLS)
  install(TARGETS tailgrad)
  # The command brings its compiler's C++ library, which is newer than Debian's.
  set_target_properties(tailgrad PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/tailgrad)
  foreach(library libstdc++.so.6 libgcc_s.so.1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(REAL_PATH ${path} path)
    install(FILES ${path} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tailgrad RENAME ${library})
  endforeach()
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tailgrad developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libcurl4)  # It is loaded on first use, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libhwy-dev")
include(CPack)
