#include "guest/languages/parked_process.h"

#include "base/io/socket.h"

namespace bulkhead::guest {

Task<ParkedProcess> ParkedProcess::Start(Command command) {
  auto [ours, theirs] = SocketPair();
  command.fds[3] = theirs.get();
  ParkedProcess parked{UserProcess::Start(std::move(command)),
                       std::make_unique<FdStream>(std::move(ours))};
  theirs = Fd();
  if (!(co_await parked.Ask({})).empty()) parked.process->RestartMeter();
  co_return parked;
}

Task<std::string> ParkedProcess::Ask(std::string question) {
  ParkedProcess asked = std::move(*this);  // Whatever else comes meanwhile finds none.
  co_await asked.control->Write(question);
  const std::string answer = co_await asked.control->Read();
  if (answer.empty()) asked.control.reset();
  *this = std::move(asked);
  co_return answer;
}

Task<std::unique_ptr<UserProcess>> ParkedProcess::Release(std::string orders) {
  ParkedProcess going = std::move(*this);
  co_await going.control->Write(orders);
  co_return std::move(going.process);
}

}  // namespace bulkhead::guest
