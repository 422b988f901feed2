// TLS over any stream.
#pragma once

#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "base/io/stream.h"
#include "base/tls/openssl.h"

namespace bulkhead {

// A peer that hangs up without close_notify, as many do, has ended the stream: it is for the
// protocol inside to notice a message that was cut short.
class TlsStream final : public Stream {
 public:
  // `received` is what has been read from `transport` already.
  TlsStream(Stream& transport, OpenSsl<SSL> session, std::string received = {});

  // Must end before anything else is called.
  Task<> Handshake();
  bool speaks_http2() const;

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  void CloseWrite() override;
  // CloseWrite, for a caller that wants to know when the stream may be destroyed.
  Task<> Shutdown();

 private:
  BIO* NewBio();
  Task<bool> Receive();
  Task<> Flush();
  std::string Decrypt();
  std::string TakeFailure() const;

  Stream& transport_;
  std::string incoming_;
  size_t consumed_ = 0;
  std::string outgoing_;
  bool read_ended_ = false;
  bool write_ended_ = false;
  OpenSsl<SSL> session_;
  Semaphore flushing_{1};
  TaskSet closing_;
};

}  // namespace bulkhead
