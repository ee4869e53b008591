#pragma once

#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "base/error.h"

// Values as they lie in memory, for temporary files and other ranks. A type that is neither plain bytes nor a
// container needs a fields_of() that ties its members.
namespace tailgrad {

template <class Value, class Type>
concept MaybeConst = std::same_as<std::remove_const_t<Value>, Type>;

template <class Items>
concept PlainArray =
    std::ranges::contiguous_range<Items> && std::is_trivially_copyable_v<std::ranges::range_value_t<Items>>;

class ByteWriter {
 public:
  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }

  std::string bytes;

 private:
  template <class Value>
  void put_one(const Value& value) {
    if constexpr (PlainArray<Value>) {
      put(value.size());
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(*value.data()));
    } else if constexpr (requires { typename Value::mapped_type; }) {
      put(value.size());
      for (const auto& [key, mapped] : value) put(key, mapped);
    } else if constexpr (std::ranges::range<Value>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (std::is_trivially_copyable_v<Value>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      std::apply([this](const auto&... fields) { this->put(fields...); }, fields_of(value));
    }
  }
};

template <class... Values>
std::string as_bytes(const Values&... values) {
  ByteWriter writer;
  writer.put(values...);
  return std::move(writer.bytes);
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : left_(bytes) {}

  bool done() const { return left_.empty(); }

  template <class... Values>
  void get(Values&... values) {
    (get_one(values), ...);
  }

  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

 private:
  static constexpr const char* kCutShort = "the stored data is cut short";

  void copy_to(void* to, size_t size) {
    require(size <= left_.size(), kCutShort);
    if (size > 0) std::memcpy(to, left_.data(), size);
    left_.remove_prefix(size);
  }

  size_t next_count() {
    const auto count = next<size_t>();
    require(count <= left_.size(), kCutShort);
    return count;
  }

  template <class Value>
  void get_one(Value& value) {
    if constexpr (PlainArray<Value>) {
      value.resize(next_count());
      copy_to(value.data(), value.size() * sizeof(*value.data()));
    } else if constexpr (requires { typename Value::mapped_type; }) {
      value.clear();
      for (size_t left = next_count(); left > 0; --left) get(value[next<typename Value::key_type>()]);
    } else if constexpr (std::ranges::range<Value>) {
      value.resize(next_count());
      for (auto& item : value) get(item);
    } else if constexpr (std::is_trivially_copyable_v<Value>) {
      copy_to(&value, sizeof value);
    } else {
      std::apply([this](auto&... fields) { this->get(fields...); }, fields_of(value));
    }
  }

  std::string_view left_;
};

}  // namespace tailgrad
