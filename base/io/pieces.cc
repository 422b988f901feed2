#include "base/io/pieces.h"

#include <memory>

#include "base/bytes.h"

namespace bulkhead {

Pieces PiecesOf(std::string bytes) {
  const auto whole = std::make_shared<const std::string>(std::move(bytes));
  const auto open = [whole]() -> ByteSource {
    return [whole, offset = size_t{0}]() mutable -> Task<std::string> {
      std::string piece = whole->substr(offset, 256_KiB);
      offset += piece.size();
      co_return piece;
    };
  };
  return {whole->size(), open};
}

Pieces Concatenated(Pieces first, Pieces second) {
  const auto open = [first, second]() -> ByteSource {
    return [now = first.open(), next = second.open()]() mutable -> Task<std::string> {
      std::string piece = co_await now();
      if (!piece.empty() || !next) co_return piece;
      now = std::exchange(next, nullptr);
      co_return co_await now();
    };
  };
  return {first.size + second.size, open};
}

Task<std::string> ReadAtLeast(const ByteSource& source, size_t size) {
  std::string bytes;
  for (std::string piece; bytes.size() < size && !(piece = co_await source()).empty();)
    bytes += piece;
  co_return bytes;
}

}  // namespace bulkhead
