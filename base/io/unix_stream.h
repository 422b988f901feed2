// A Unix socket that carries descriptors along with its bytes.
#pragma once

#include <vector>

#include "base/io/fd_stream.h"

namespace bulkhead {

// It sends up to four at a time, and receives one.
class UnixStream final : public Stream {
 public:
  explicit UnixStream(Fd socket) : socket_(std::move(socket)) {}

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  void CloseWrite() override { socket_.CloseWrite(); }

  // Sends it with the next bytes that are written.
  void Enclose(Fd descriptor);
  // The last one that came with the bytes read so far, if any.
  Fd TakeEnclosed() { return std::move(incoming_); }

 private:
  FdStream socket_;
  std::vector<Fd> outgoing_;
  Fd incoming_;
};

}  // namespace bulkhead
