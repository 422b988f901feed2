#include "tests/mocks/resolver.h"

#include <arpa/inet.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

MockResolver::MockResolver() {
  Fd udp(Checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  const sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Checked(bind(udp.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local), "bind");
  address = LocalEndpoint(udp).ToString();
  server_.Spawn(Serve(std::move(udp)));
}

Task<> MockResolver::Serve(Fd socket) {
  FdStream udp(std::move(socket));
  for (std::array<char, 1500> query{};;) {
    sockaddr client{};
    socklen_t size = sizeof client;
    if (const ssize_t count = recvfrom(udp.fd(), query.data(), query.size(), 0, &client, &size);
        count > 0) {
      const std::string answer = Answer({query.data(), static_cast<size_t>(count)});
      sendto(udp.fd(), answer.data(), answer.size(), 0, &client, size);
    } else {
      co_await udp.Readable();
    }
  }
}

std::string MockResolver::Answer(std::string_view query) {
  using namespace std::string_view_literals;
  std::vector<std::string_view> labels;
  size_t at = 12;
  for (; query.at(at) != 0; at += query[at] + 1) labels.push_back(query.substr(at + 1, query[at]));
  const std::string name = ToLower(Join(labels, "."));
  asked.insert(name);

  std::string answer(query.substr(0, at + 5));
  answer.replace(2, 10, "\x81\x80\0\1\0\0\0\0\0\0"sv);
  if (!records.contains(name)) answer[3] = '\x83';
  if (!records.contains(name) || query[at + 2] != 1) return answer;
  for (const std::string& record : records[name]) {
    ++answer[7];
    answer += "\xc0\x0c\0\1\0\1\0\0\0\0\0\4"sv;
    AppendLittleEndian(answer, inet_addr(record.c_str()));
  }
  return answer;
}

}  // namespace bulkhead
