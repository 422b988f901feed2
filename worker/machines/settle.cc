#include "worker/machines/settle.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/utf8.h"

namespace bulkhead {

Task<> Instruct(Machine& machine, const guest::Request& request) {
  const auto stream = co_await machine.Open(request);
  for (;;) {
    const auto reply = co_await stream->Expect<guest::Event>();
    if (reply.has_failure())
      throw Error(Code::kInvalidArgument, ToValidUtf8(reply.failure().substr(0, 4_KiB)));
    if (reply.kind_case() == guest::Event::KIND_NOT_SET) co_return;
  }
}

Task<> Settle(Machine& machine, const TemplateSettings& settings) {
  guest::Request request;
  guest::Settle& settle = *request.mutable_settle();
  *settle.mutable_env() = settings.env();
  settle.set_user(settings.user());
  settle.set_folder(settings.workdir());
  co_await Instruct(machine, request);
}

}  // namespace bulkhead
