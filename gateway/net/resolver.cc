#include "gateway/net/resolver.h"

#define CARES_NO_DEPRECATED
#include <ares.h>
#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/io/fd_stream.h"

namespace bulkhead::gateway {
namespace {

// One look-up with a channel of its own, so that destroying it cancels it.
class Lookup {
 public:
  explicit Lookup(const std::string& servers) {
    ares_options options{.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                         .timeout = 2000,
                         .tries = 2,
                         .sock_state_cb = OnSocket,
                         .sock_state_cb_data = this};
    constexpr int kSet = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_DOMAINS |
                         ARES_OPT_SOCK_STATE_CB;
    ares_channel channel = nullptr;
    status_ = ares_init_options(&channel, &options, kSet);
    channel_.reset(channel);
    if (status_ == ARES_SUCCESS && !servers.empty()) {
      status_ = ares_set_servers_ports_csv(channel, servers.c_str());
    }
  }

  Task<std::vector<egress::Address>> Run(const std::string& name) {
    if (status_ == ARES_SUCCESS) {
      const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
      ares_getaddrinfo(channel_.get(), name.c_str(), nullptr, &hints, OnAnswer, this);
      while (!answered_) co_await Step();
    }
    if (addresses_.empty()) {
      Fail(Code::kUnavailable, "cannot resolve {}: {}", name,
           ares_strerror(status_ == ARES_SUCCESS ? ARES_ENODATA : status_));
    }
    co_return std::move(addresses_);
  }

 private:
  struct Interest {
    int socket;
    bool writing;
  };

  static void OnSocket(void* context, ares_socket_t socket, int reading, int writing) {
    std::vector<Interest>& interests = static_cast<Lookup*>(context)->interests_;
    std::erase_if(interests, [&](const Interest& old) { return old.socket == socket; });
    if (reading) interests.push_back({socket, false});
    if (writing) interests.push_back({socket, true});
  }

  static void OnAnswer(void* context, int status, int, ares_addrinfo* answer) {
    Lookup& self = *static_cast<Lookup*>(context);
    self.status_ = status;
    self.answered_ = true;
    if (!answer) return;
    for (const ares_addrinfo_node* node = answer->nodes; node; node = node->ai_next) {
      if (const auto address = egress::Address::From(*node->ai_addr)) {
        self.addresses_.push_back(*address);
      }
    }
    ares_freeaddrinfo(answer);
  }

  static Task<> Ready(Interest interest) {
    FdStream copy(Fd(Checked(fcntl(interest.socket, F_DUPFD_CLOEXEC, 0), "copy a descriptor")));
    co_await (interest.writing ? copy.Writable() : copy.Readable());
  }

  // Waits for one thing that c-ares is waiting for, or a while, and lets it go on.
  Task<> Step() {
    std::vector<Task<>> waits;
    waits.reserve(interests_.size() + 1);
    for (const Interest& interest : interests_) waits.push_back(Ready(interest));
    waits.push_back(Sleep(200ms));
    const size_t first = co_await Race(std::move(waits));
    const Interest ready =
        first < interests_.size() ? interests_[first] : Interest{ARES_SOCKET_BAD};
    ares_process_fd(channel_.get(), ready.writing ? ARES_SOCKET_BAD : ready.socket,
                    ready.writing ? ready.socket : ARES_SOCKET_BAD);
  }

  int status_ = ARES_SUCCESS;
  bool answered_ = false;
  std::vector<egress::Address> addresses_;
  std::vector<Interest> interests_;
  // Last, since destroying it calls back.
  std::unique_ptr<std::remove_pointer_t<ares_channel>, decltype(&ares_destroy)> channel_{
      nullptr, ares_destroy};
};

}  // namespace

Task<std::vector<egress::Address>> Resolve(const egress::Host& name, const std::string& servers) {
  Lookup lookup(servers);
  co_return co_await lookup.Run(name.text());
}

}  // namespace bulkhead::gateway
