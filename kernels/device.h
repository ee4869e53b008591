#pragma once

#include <cstdint>
#include <string_view>

namespace tailgrad {

enum class Device : uint8_t { cpu, cuda };

constexpr std::string_view name(Device device) { return device == Device::cuda ? "cuda" : "cpu"; }

// A kernel is a struct of sizes and raw pointers into one device's memory, with the two member functions that
// this calls: cpu() in cpu/x.cpp and cuda() in cuda/x.cu. Matrices are dense and row-major. Any size may be
// zero. Kernels check nothing: the op that fills the struct has done that.
template <class Kernel>
void run(Device device, const Kernel& kernel) {
  if (device == Device::cuda) {
    kernel.cuda();
  } else {
    kernel.cpu();
  }
}

}  // namespace tailgrad

// Compiles a kernel template's cpu() or cuda() for both precisions.
#define TAILGRAD_INSTANTIATE(Kernel, back_end)   \
  template void Kernel<float>::back_end() const; \
  template void Kernel<double>::back_end() const
