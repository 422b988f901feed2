// What every request to an agent has in common. The agent is the guest's, so nothing that it says
// is trusted to be small or well formed, and it may never answer: callers set deadlines.
#pragma once

#include "schemas/guest.pb.h"
#include "schemas/job.pb.h"
#include "worker/machines/machine.h"

namespace bulkhead {

// A request that the agent says it could not carry out, as against one that broke off. It is
// always kInvalidArgument: a guest may blame the request, but may not speak for the service.
class Refusal : public Error {
 public:
  Refusal(const std::string& message, Code claimed)
      : Error(Code::kInvalidArgument, message), claimed_(claimed) {}
  Code claimed() const { return claimed_; }

 private:
  Code claimed_;
};

// Nothing once the request has succeeded. Its failure is thrown as a Refusal.
Task<std::optional<guest::Event>> NextEvent(MessageStream& agent);

// As `file` pieces, the first of which also has what `first` has.
Task<> SendFilePieces(MessageStream& agent, std::string_view contents, guest::FilePiece first = {});
Task<> SendStart(MessageStream& agent);

inline std::string_view ContentsOf(const File& file) {
  return file.has_text() ? file.text() : file.base64();
}

// A relative path is from the working folder, even if it begins with "~".
guest::Request GuestFileRequest(guest::FileRequest::Kind kind, const Path& path);
// As NextEvent, but a refusal is no more than the end.
Task<std::optional<guest::Event>> NextIfReadable(MessageStream& agent);

}  // namespace bulkhead
