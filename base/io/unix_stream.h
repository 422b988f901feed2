// A Unix socket that carries descriptors along with its bytes.
#pragma once

#include "base/io/fd_stream.h"

namespace bulkhead {

// One descriptor may be on its way at a time.
class UnixStream final : public Stream {
 public:
  explicit UnixStream(Fd socket) : socket_(std::move(socket)) {}

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  void CloseWrite() override { socket_.CloseWrite(); }

  // Sends it with the next bytes that are written.
  void Enclose(Fd descriptor) { outgoing_ = std::move(descriptor); }
  // The last one that came with the bytes read so far, if any.
  Fd TakeEnclosed() { return std::move(incoming_); }

 private:
  FdStream socket_;
  Fd outgoing_;
  Fd incoming_;
};

}  // namespace bulkhead
