#include "worker/programs/guest_request.h"

#include "base/bytes.h"
#include "base/text/utf8.h"

namespace bulkhead {

Task<std::optional<guest::Event>> NextEvent(MessageStream& agent) {
  auto event = co_await agent.Expect<guest::Event>();
  if (event.has_failure()) {
    throw Refusal(ToValidUtf8(WholeCharacters(std::string_view(event.failure()).substr(0, 1_KiB))),
                  CodeFromName(event.failure_code()));
  }
  if (event.kind_case() == guest::Event::KIND_NOT_SET) co_return std::nullopt;
  co_return event;
}

Task<> SendFilePieces(MessageStream& agent, std::string_view contents, guest::FilePiece first) {
  guest::Input input;
  *input.mutable_file() = std::move(first);
  do {
    input.mutable_file()->set_data(std::string(contents.substr(0, 64_KiB)));
    contents.remove_prefix(input.file().data().size());
    co_await agent.Send(input);
    input.Clear();
  } while (!contents.empty());
}

Task<> SendStart(MessageStream& agent) {
  guest::Input input;
  input.set_start(true);
  co_await agent.Send(input);
}

guest::Request GuestFileRequest(guest::FileRequest::Kind kind, const Path& path) {
  guest::Request request;
  request.mutable_file()->set_kind(kind);
  request.mutable_file()->set_path(path.native().starts_with('~') ? "." / path : path);
  return request;
}

Task<std::optional<guest::Event>> NextIfReadable(MessageStream& agent) {
  try {
    co_return co_await NextEvent(agent);
  } catch (const Refusal&) {
    co_return std::nullopt;
  }
}

}  // namespace bulkhead
