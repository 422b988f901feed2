#include "worker/backends/gvisor/control_socket.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/error.h"
#include "base/io/socket.h"
#include "base/io/unix_stream.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {

// On a connection of its own, so that the answer ends where that does.
Task<> CallSentry(const Path& socket, std::string method, const nlohmann::json& argument,
                  std::vector<Fd> files) {
  UnixStream sentry(ConnectUnix(socket));
  for (Fd& file : files) sentry.Enclose(std::move(file));
  co_await sentry.Write(
      nlohmann::json{{"method", "containerManager." + method}, {"arg", argument}}.dump());
  sentry.CloseWrite();
  const auto answer = nlohmann::json::parse(co_await ReadToEnd(sentry, 256_KiB), nullptr,
                                            /*allow_exceptions=*/false);
  if (!answer.is_object()) Fail(Code::kUnavailable, "gVisor did not answer the call {}", method);
  if (answer.contains("success") && answer["success"] == true) co_return;
  const std::string reason =
      answer.contains("err") && answer["err"].is_string() ? answer["err"] : "";
  Fail(Code::kInternal, "gVisor failed in {}: {}", method,
       ToValidUtf8(Cut(reason, '\n').first.substr(0, 1_KiB)));
}

}  // namespace bulkhead
