// A request whose head has been read, and whose body is its handler's to read.
#pragma once

#include "base/http/connection_budget.h"
#include "base/http/reader.h"

namespace bulkhead {

class HttpRequest {
 public:
  HttpRequest(RequestHead request_head, HttpReader& reader, Stream& connection,
              ConnectionBudget::Share& share);

  // kTooLarge as soon as the body is known to be over `limit`. Waits for enough memory to read and
  // parse it, which stays reserved until the handler returns. See MemoryToParse for `copies`.
  Task<std::string> ReadBody(size_t limit, size_t copies = 4);
  // For a handler that has let go of the body and of all it made of it, and goes on to wait.
  void ReleaseBody() { body_memory_.reset(); }
  // Or else the next part of it; none at the end.
  Task<std::string> ReadSome();
  // The same, for a body that may rightly fall silent, such as a process's input. `held` is how
  // much of it the caller is keeping meanwhile.
  Task<std::string> ReadSome(Duration patience, size_t held = 0);

  std::optional<uint64_t> content_length() const { return reader_.content_length(); }

  // Once the body has been read. The handler runs on even if the client has gone.
  Task<> AwaitHangUp() { return reader_.AwaitHangUp(); }

  // Until the reply has ended, so that no tenant's long requests take every connection.
  void ChargeTo(const std::string& tenant) { share_.ChargeTo(tenant); }
  // For whatever else the handler loads that may be large.
  MemoryAccount memory() const { return share_.memory(); }

  RequestHead head;
  std::string path;
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> captures;  // What the route's {names} matched.

 private:
  Task<bool> ReadSlice(std::string& body, size_t limit);
  Task<std::string> ReadPart(Duration patience);

  HttpReader& reader_;
  Stream& connection_;
  ConnectionBudget::Share& share_;
  bool invited_ = false;
  std::optional<Reservation> head_memory_;
  std::optional<Reservation> body_memory_;
};

}  // namespace bulkhead
