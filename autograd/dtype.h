#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tailgrad {

enum class DType : uint8_t { float32, float64 };

constexpr std::string_view name(DType dtype) { return dtype == DType::float64 ? "float64" : "float32"; }
constexpr size_t size_of(DType dtype) { return dtype == DType::float64 ? sizeof(double) : sizeof(float); }

template <class T>
concept Real = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <Real T>
inline constexpr DType kDTypeOf = std::is_same_v<T, double> ? DType::float64 : DType::float32;

// Calls body(T{}) with the type that `dtype` names; write the body as [&]<class T>(T) { ... }.
template <class Body>
decltype(auto) with_type(DType dtype, Body&& body) {
  return dtype == DType::float64 ? body(double{}) : body(float{});
}

}  // namespace tailgrad
