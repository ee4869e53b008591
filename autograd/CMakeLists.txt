file(GLOB sources CONFIGURE_DEPENDS *.cpp ops/*.cpp)
tailgrad_library(autograd ${sources})
target_link_libraries(tailgrad_autograd PUBLIC tailgrad::kernels)
