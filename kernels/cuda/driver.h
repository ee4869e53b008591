#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

// What the code that talks to NVIDIA's libraries shares.
namespace tailgrad::cuda {

// An error that reads "the GPU failed to <action>: <reason>".
void check(cudaError_t status, std::string_view action);

// The one stream. The first call opens the GPU.
cudaStream_t stream();

// A function of a library such as "libcublas.so.13", which is loaded on first use: linking to cuBLAS and
// cuSPARSE would slow the start of every command, and stop it where they are not installed.
void* find_function(const char* library, const char* name);

}  // namespace tailgrad::cuda

#define TAILGRAD_FIND(library, function) \
  reinterpret_cast<decltype(&(function))>(::tailgrad::cuda::find_function(library, #function))
