#include "worker/backends/qemu/qmp.h"

#include <sys/socket.h>

#include "base/io/files.h"
#include "base/io/socket.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(Qmp, HearsEventsBetweenCommandsAndEndsEveryWaitWithQemu) {
  auto [ours, qemu] = SocketPair();
  Qmp qmp(std::move(ours));
  WriteAll(qemu.get(), R"({"QMP": {}}
{"event": "BLOCK_IO_ERROR", "data": {"action": "stop", "nospace": true}}
{"event": "BLOCK_IO_ERROR", "data": {"action": "report"}}
)");
  Await(qmp.AwaitStopByDisk());

  WriteAll(qemu.get(), "{\"error\": {\"desc\": \"no such command\"}, \"id\": 1}\n");
  EXPECT_THAT(ErrorOf(qmp.Execute("fly")), HasSubstr("no such command"));
  WriteAll(qemu.get(), "{\"return\": {}, \"id\": 2}\n");
  EXPECT_EQ(ErrorOf(qmp.Execute("cont")), "no error");

  shutdown(qemu.get(), SHUT_WR);
  EXPECT_THAT(ErrorOf(qmp.AwaitStopByDisk()), HasSubstr("QEMU has exited"));
  EXPECT_THAT(ErrorOf(qmp.Execute("stop")), HasSubstr("QEMU has exited"));
}

}  // namespace
}  // namespace bulkhead
