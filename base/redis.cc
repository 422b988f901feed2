#include "base/redis.h"

#include <hiredis/hiredis.h>
#include <openssl/sha.h>

#include <set>
#include <span>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/tls/channel.h"
#include "base/tls/context.h"

namespace bulkhead {
namespace {

RedisValue CopyReply(const redisReply& reply) {
  RedisValue value{.nil = reply.type == REDIS_REPLY_NIL};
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

// Before Redis 7, an error inside a script comes after some words about the script.
bool SaysDemoted(std::string_view error) {
  return error.find("READONLY ") != error.npos || error.find("MASTERDOWN ") != error.npos;
}

Code CodeForRedisError(std::string_view error) {
  if (error.starts_with("NOSCRIPT")) return Code::kNotFound;
  const bool passing = SaysDemoted(error) || error.starts_with("LOADING") ||
                       error.starts_with("BUSY ") || error.starts_with("NOREPLICAS");
  return passing ? Code::kUnavailable : Code::kInternal;
}

Config::Redis RedisAt(const std::string& url) {
  Config::Redis config;
  config.set_url(url);
  return config;
}

std::shared_ptr<const TlsClient> RedisTls(const Config::Redis& config) {
  if (config.tls_certificate().empty() != config.tls_key().empty()) {
    Fail(Code::kInvalidArgument, "set both redis.tls_certificate and redis.tls_key, or neither");
  }
  if (!config.url().starts_with("rediss:") && config.tls_ca().empty() && config.tls_key().empty()) {
    return nullptr;
  }
  const auto tls = std::make_shared<TlsClient>(config.tls_ca());
  if (!config.tls_key().empty()) tls->Identify(config.tls_certificate(), config.tls_key());
  return tls;
}

}  // namespace

class Redis::Connection {
 public:
  explicit Connection(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {
    tasks_.Spawn(Run());
  }

  Task<RedisValue> Call(const std::vector<std::string>& command) {
    if (broken_) Fail(Code::kUnavailable, "the connection to Redis was lost");
    const auto reply = awaited_.emplace_back(std::make_shared<Promise<RedisValue>>());
    outgoing_.Push(EncodeCommand(command));
    co_return co_await reply->Take();
  }

  // Redis runs commands in order, so a digest may follow its script without waiting for the reply.
  Task<RedisValue> Eval(const Script& script, std::vector<std::string> words) {
    const auto& [text, digest] = script;
    words.insert(words.begin(), {"EVALSHA", digest, "0"});
    if (!loaded_.insert(&script).second) {
      try {
        co_return co_await Call(words);
      } catch (const Error& error) {
        if (error.code() != Code::kNotFound) throw;  // Unless Redis has dropped the script.
      }
    }
    words[0] = "EVAL";
    words[1] = text;
    co_return co_await Call(words);
  }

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

  void Settle(Promise<RedisValue>& promise, const redisReply& reply) {
    RedisValue value = CopyReply(reply);
    if (reply.type != REDIS_REPLY_ERROR) return promise.Resolve(std::move(value));
    // After a failover the name leads to another server, while this one stays up as a replica.
    if (SaysDemoted(value.text)) broken_ = true;
    const Error error(CodeForRedisError(value.text), "Redis says: " + value.text);
    promise.Reject(std::make_exception_ptr(error));
  }

  std::unique_ptr<Stream> stream_;
  std::set<const Script*> loaded_;
  Mailbox<std::string> outgoing_;
  std::deque<std::shared_ptr<Promise<RedisValue>>> awaited_;
  bool broken_ = false;
  TaskSet tasks_;
};

Redis::Redis(const Config::Redis& config)
    : url_(
          Url::Parse(config.url(), config.url().starts_with("rediss:") ? "rediss" : "redis", 6379)),
      tls_(RedisTls(config)) {}

Redis::Redis(const std::string& url) : Redis(RedisAt(url)) {}

Task<RedisValue> Redis::Call(std::vector<std::string> command) {
  return Send(nullptr, std::move(command));
}

Task<RedisValue> Redis::Eval(std::string_view script, std::vector<std::string> arguments) {
  auto known = digests_.find(script);
  if (known == digests_.end()) known = digests_.emplace(script, ScriptDigest(script)).first;
  return Send(&*known, std::move(arguments));
}

Task<RedisValue> Redis::Send(const Script* script, std::vector<std::string> words) {
  try {
    RedisValue value =
        co_await WithDeadline(2s, "a Redis command", ConnectAndSend(script, std::move(words)));
    reachable_ = true;
    co_return value;
  } catch (const Error& error) {
    reachable_ = false;
    if (error.code() == Code::kTimedOut) connection_.reset();
    throw;
  }
}

Task<RedisValue> Redis::ConnectAndSend(const Script* script, std::vector<std::string> words) {
  if (const auto turn = co_await connecting_.Acquire(); !connection_ || connection_->broken()) {
    connection_ = co_await NewConnection();
  }
  const std::shared_ptr<Connection> connection = connection_;
  if (script) co_return co_await connection->Eval(*script, std::move(words));
  co_return co_await connection->Call(words);
}

Task<std::shared_ptr<Redis::Connection>> Redis::NewConnection() {
  Fd socket = co_await Connect(url_.endpoint);
  OpenSsl<SSL> session = tls_ ? tls_->NewSession(url_.endpoint.host, Alpn::kNone) : nullptr;
  const auto fresh =
      std::make_shared<Connection>(co_await OpenChannel(std::move(socket), std::move(session)));
  if (!url_.password.empty()) {
    co_await fresh->Call({"AUTH", url_.user.empty() ? "default" : url_.user, url_.password});
  }
  if (!url_.path.empty()) co_await fresh->Call({"SELECT", url_.path.substr(1)});
  co_return fresh;
}

}  // namespace bulkhead
