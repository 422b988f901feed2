// Sizes in bytes, and integers as bytes.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

namespace bulkhead {

constexpr size_t operator""_KiB(unsigned long long count) { return count << 10; }
constexpr size_t operator""_MiB(unsigned long long count) { return count << 20; }

inline bool IsZeros(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == 0 && bytes.starts_with(bytes.substr(1)));
}

template <std::unsigned_integral T>
void AppendLittleEndian(std::string& out, T value) {
  for (size_t i = 0; i < sizeof(T); ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

// `bytes` must be long enough.
template <std::unsigned_integral T>
T ReadLittleEndian(std::string_view bytes) {
  T value = 0;
  for (size_t i = 0; i < sizeof(T); ++i)
    value |= T{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return value;
}

}  // namespace bulkhead
