#include "base/clients/redis.h"

#include <hiredis/hiredis.h>
#include <openssl/sha.h>

#include <array>
#include <set>
#include <span>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/tls/channel.h"
#include "base/tls/context.h"

namespace bulkhead {
namespace {

RedisValue CopyReply(const redisReply& reply) {
  RedisValue value;
  if (reply.type == REDIS_REPLY_INTEGER) value.text = std::to_string(reply.integer);
  if (reply.str) value.text.assign(reply.str, reply.len);
  for (const redisReply* element : std::span(reply.element, reply.elements)) {
    value.elements.push_back(CopyReply(*element));
  }
  return value;
}

std::string EncodeCommand(const std::vector<std::string>& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* wire = nullptr;
  const auto size =
      redisFormatCommandArgv(&wire, static_cast<int>(words.size()), words.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  std::string encoded(wire, size);
  redisFreeCommand(wire);
  return encoded;
}

std::string ScriptDigest(std::string_view script) {
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const uint8_t*>(script.data()), script.size(),
       reinterpret_cast<uint8_t*>(digest.data()));
  return Hex(digest);
}

struct RedisReply {
  bool Says(std::string_view code) const { return failed && Cut(value.text, ' ').first == code; }

  RedisValue value;
  bool failed = false;
};

// Whether to look for another server. After a failover this one may stay up as a replica, and a
// node that is cut off from its cluster stays up too.
bool SaysDemoted(const RedisReply& reply) {
  // Before Redis 7, an error inside a script comes after some words about the script.
  const auto has = [&](std::string_view code) { return reply.value.text.find(code) != code.npos; };
  return reply.failed && (has("READONLY ") || has("MASTERDOWN ") || has("CLUSTERDOWN "));
}

RedisValue ValueOrThrow(RedisReply reply) {
  if (!reply.failed) return std::move(reply.value);
  // ASK and TRYAGAIN last while a slot's keys are being moved, after which MOVED says where to.
  constexpr std::array kPassing = {"ASK", "BUSY", "LOADING", "MOVED", "NOREPLICAS", "TRYAGAIN"};
  const bool passing = SaysDemoted(reply) || std::ranges::any_of(kPassing, [&](const char* code) {
                         return reply.Says(code);
                       });
  Fail(passing ? Code::kUnavailable : Code::kInternal, "Redis says: {}", reply.value.text);
}

// A node that leaves out a host, or does not know it, means the one by which it was reached.
Endpoint ClusterNode(std::string_view host, std::string_view port, const Endpoint& speaker) {
  return {std::string(host.empty() || host == "?" ? speaker.host : host),
          ParseNumber<uint16_t>(port).value_or(speaker.port)};
}

// Of "MOVED SLOT HOST:PORT", in which an IPv6 address has no brackets.
Endpoint MovedTo(std::string_view error, const Endpoint& speaker) {
  const std::string_view place = error.substr(error.rfind(' ') + 1);
  const size_t colon = place.rfind(':');
  return ClusterNode(place.substr(0, colon), place.substr(colon + 1), speaker);
}

// CLUSTER SLOTS gives, for each range, its first and last slot and then its nodes.
std::vector<Endpoint> WithClusterNodes(std::vector<Endpoint> nodes, const RedisValue& slots,
                                       const Endpoint& speaker) {
  for (const RedisValue& range : slots.elements) {
    for (const RedisValue& entry : range.elements) {
      if (entry.elements.size() < 2) continue;
      Endpoint node = ClusterNode(entry.elements[0].text, entry.elements[1].text, speaker);
      if (std::ranges::count(nodes, node.ToString(), &Endpoint::ToString) == 0) {
        nodes.push_back(std::move(node));
      }
    }
  }
  return nodes;
}

}  // namespace

class Redis::Connection {
 public:
  Connection(Endpoint node, std::unique_ptr<Stream> stream)
      : node_(std::move(node)), stream_(std::move(stream)) {
    tasks_.Spawn(Run());
  }

  Task<RedisReply> Call(const std::vector<std::string>& command) {
    if (broken_) Fail(Code::kUnavailable, "the connection to Redis was lost");
    const auto reply = awaited_.emplace_back(std::make_shared<Promise<RedisReply>>());
    outgoing_.Push(EncodeCommand(command));
    co_return co_await reply->Take();
  }

  // Redis runs commands in order, so a digest may follow its script without waiting for the reply.
  Task<RedisReply> Eval(const Script& script, std::vector<std::string> words) {
    const auto& [text, digest] = script;
    words.insert(words.begin(), {"EVALSHA", digest});
    if (!loaded_.insert(&script).second) {
      RedisReply reply = co_await Call(words);
      if (!reply.Says("NOSCRIPT")) co_return reply;  // Unless Redis has dropped the script.
    }
    words[0] = "EVAL";
    words[1] = text;
    co_return co_await Call(words);
  }

  const Endpoint& node() const { return node_; }
  bool broken() const { return broken_; }

 private:
  Task<> Run() {
    co_await Failure(Race(WriteCommands(), ReadReplies()));
    broken_ = true;
    const Error error(Code::kUnavailable, "the connection to Redis was lost");
    for (const auto& reply : awaited_) reply->Reject(std::make_exception_ptr(error));
  }

  Task<> WriteCommands() {
    for (;;) {
      std::string commands = co_await outgoing_.Pop();
      while (outgoing_.size() > 0) commands += co_await outgoing_.Pop();
      co_await stream_->Write(commands);
    }
  }

  Task<> ReadReplies() {
    const std::unique_ptr<redisReader, void (*)(redisReader*)> decoder(redisReaderCreate(),
                                                                       redisReaderFree);
    for (std::string bytes; !(bytes = co_await stream_->Read()).empty();) {
      redisReaderFeed(decoder.get(), bytes.data(), bytes.size());
      for (void* decoded = nullptr;;) {
        if (redisReaderGetReply(decoder.get(), &decoded) != REDIS_OK) co_return;
        if (!decoded) break;
        const std::unique_ptr<void, void (*)(void*)> owner(decoded, freeReplyObject);
        if (awaited_.empty()) co_return;
        Settle(*awaited_.front(), *static_cast<redisReply*>(decoded));
        awaited_.pop_front();
      }
    }
  }

  void Settle(Promise<RedisReply>& promise, const redisReply& decoded) {
    RedisReply reply{CopyReply(decoded), decoded.type == REDIS_REPLY_ERROR};
    if (SaysDemoted(reply)) broken_ = true;
    promise.Resolve(std::move(reply));
  }

  const Endpoint node_;
  std::unique_ptr<Stream> stream_;
  std::set<const Script*> loaded_;
  Mailbox<std::string> outgoing_;
  std::deque<std::shared_ptr<Promise<RedisReply>>> awaited_;
  bool broken_ = false;
  TaskSet tasks_;
};

Redis::Redis(const ServerAccess& server)
    : url_(Url::Parse(server.url, server.url.starts_with("rediss:") ? "rediss" : "redis", 6379)),
      tls_(server.url.starts_with("rediss:") || server.names_tls_files()
               ? NewTlsClient(server, "redis")
               : nullptr) {}

Redis::Redis(const std::string& url) : Redis(ServerAccess{url}) {}

Task<RedisValue> Redis::Call(std::vector<std::string> command) {
  return Send(nullptr, std::move(command));
}

Task<RedisValue> Redis::Eval(std::string_view script, const std::vector<std::string>& keys,
                             std::vector<std::string> arguments) {
  auto known = digests_.find(script);
  if (known == digests_.end()) known = digests_.emplace(script, ScriptDigest(script)).first;
  arguments.insert(arguments.begin(), keys.begin(), keys.end());
  arguments.insert(arguments.begin(), std::to_string(keys.size()));
  return Send(&*known, std::move(arguments));
}

Task<RedisValue> Redis::Send(const Script* script, std::vector<std::string> words) {
  try {
    RedisValue value =
        co_await WithDeadline(2s, "a Redis command", SendToOwner(script, std::move(words)));
    reachable_ = true;
    co_return value;
  } catch (const Error& error) {
    reachable_ = false;
    if (error.code() == Code::kTimedOut) connection_.reset();
    throw;
  }
}

Task<RedisValue> Redis::SendToOwner(const Script* script, std::vector<std::string> words) {
  constexpr int kMostRedirects = 5;  // Nodes may disagree for a moment about who has a slot.
  for (int redirects = 0;; ++redirects) {
    const std::shared_ptr<Connection> connection = co_await CurrentConnection();
    RedisReply reply =
        co_await (script ? connection->Eval(*script, words) : connection->Call(words));
    if (!reply.Says("MOVED") || redirects == kMostRedirects)
      co_return ValueOrThrow(std::move(reply));
    // Of the calls that were under way together, the first to hear of it moves them all.
    if (connection == connection_) {
      redirect_ = MovedTo(reply.value.text, connection->node());
      connection_.reset();
    }
  }
}

Task<std::shared_ptr<Redis::Connection>> Redis::CurrentConnection() {
  const auto permit = co_await connecting_.Acquire();
  if (!connection_ || connection_->broken()) {
    connection_.reset();
    Endpoint node = redirect_ ? *redirect_ : nodes_[turn_++ % nodes_.size()];
    redirect_.reset();
    connection_ = co_await NewConnection(std::move(node));
  }
  co_return connection_;
}

Task<std::shared_ptr<Redis::Connection>> Redis::NewConnection(Endpoint node) {
  Fd socket = co_await Connect(node);
  OpenSsl<SSL> session =
      tls_ ? tls_->NewSession(CertifiedName(node.host, url_.endpoint.host), Alpn::kNone) : nullptr;
  const auto fresh = std::make_shared<Connection>(
      node, co_await OpenChannel(std::move(socket), std::move(session)));
  if (!url_.password.empty()) {
    ValueOrThrow(
        co_await fresh->Call({"AUTH", url_.user.empty() ? "default" : url_.user, url_.password}));
  }
  if (!url_.path.empty()) ValueOrThrow(co_await fresh->Call({"SELECT", url_.path.substr(1)}));
  // A server that is in no cluster refuses this, and so names no node.
  const RedisReply slots = co_await fresh->Call({"CLUSTER", "SLOTS"});
  nodes_ = WithClusterNodes({url_.endpoint}, slots.value, node);
  co_return fresh;
}

}  // namespace bulkhead
