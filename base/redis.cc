#include "base/redis.h"

#include <hiredis/hiredis.h>

#include <span>

#include "base/async/combinators.h"
#include "base/async/task_set.h"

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

}  // namespace

class Redis::Connection {
 public:
  explicit Connection(Fd socket) : stream_(std::move(socket)) { tasks_.Spawn(Run()); }

  Task<RedisValue> Call(const std::vector<std::string>& command) {
    if (broken_) Fail(Code::kUnavailable, "the connection to Redis was lost");
    const auto reply = awaited_.emplace_back(std::make_shared<Promise<RedisValue>>());
    outgoing_.Push(EncodeCommand(command));
    co_return co_await reply->Take();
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
    for (;;) co_await stream_.Write(co_await outgoing_.Pop());
  }

  Task<> ReadReplies() {
    const std::unique_ptr<redisReader, void (*)(redisReader*)> decoder(redisReaderCreate(),
                                                                       redisReaderFree);
    for (std::string bytes; !(bytes = co_await stream_.Read()).empty();) {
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

  static void Settle(Promise<RedisValue>& promise, const redisReply& reply) {
    RedisValue value = CopyReply(reply);
    if (reply.type != REDIS_REPLY_ERROR) return promise.Resolve(std::move(value));
    const Code code = value.text.starts_with("LOADING") ? Code::kUnavailable : Code::kInternal;
    promise.Reject(std::make_exception_ptr(Error(code, "Redis says: " + value.text)));
  }

  FdStream stream_;
  Mailbox<std::string> outgoing_;
  std::deque<std::shared_ptr<Promise<RedisValue>>> awaited_;
  bool broken_ = false;
  TaskSet tasks_;
};

Redis::Redis(const std::string& url) : url_(Url::Parse(url, "redis", 6379)) {}

Task<RedisValue> Redis::Call(std::vector<std::string> command) {
  try {
    RedisValue value = co_await WithDeadline(2s, "a Redis command", ConnectAndCall(command));
    reachable_ = true;
    co_return value;
  } catch (const Error& error) {
    reachable_ = false;
    if (error.code() == Code::kTimedOut) connection_.reset();
    throw;
  }
}

Task<RedisValue> Redis::Eval(std::string_view script, std::vector<std::string> arguments) {
  // Redis caches what it compiled, and a short script costs less to send than to keep loaded.
  arguments.insert(arguments.begin(), {"EVAL", std::string(script), "0"});
  return Call(std::move(arguments));
}

Task<RedisValue> Redis::ConnectAndCall(const std::vector<std::string>& command) {
  if (const auto turn = co_await connecting_.Acquire(); !connection_ || connection_->broken()) {
    const auto fresh = std::make_shared<Connection>(co_await Connect(url_.endpoint));
    if (!url_.password.empty()) {
      co_await fresh->Call({"AUTH", url_.user.empty() ? "default" : url_.user, url_.password});
    }
    if (!url_.path.empty()) co_await fresh->Call({"SELECT", url_.path.substr(1)});
    connection_ = fresh;
  }
  const std::shared_ptr<Connection> connection = connection_;
  co_return co_await connection->Call(command);
}

}  // namespace bulkhead
