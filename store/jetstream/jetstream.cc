#include "store/jetstream/jetstream.h"

#include <google/protobuf/stubs/strutil.h>

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"

namespace bulkhead {
namespace {

using Json = nlohmann::json;

Code CodeForJetStreamError(int number) {
  switch (number) {
    case 10014:  // No such consumer,
    case 10037:  // message,
    case 10059:  // or stream.
      return Code::kNotFound;
    case 10058:  // The stream exists with other settings.
    case 10071:  // Wrong last sequence,
    case 10164:  // or another write is on its way to the replicas.
      return Code::kConflict;
    case 10026:  // The account may have no more consumers,
    case 10027:  // or streams.
      return Code::kExhausted;
    case 10049:  // The store failed to make a stream,
    case 10077:  // or to take a message.
    case 10167:  // Too many messages wait for it.
    case 0:      // Raft refused the write, because this node no longer leads.
    case 10004:  // Some nodes did not answer,
    case 10005:  // or too few are up to hold the replicas.
    case 10007:  // JetStream is starting, or has no leader.
    case 10008:
    case 10009:
    case 10039:
    case 10041:
    case 10063:  // The leader is catching up.
    case 10163:
    case 10118:  // Every replica of the stream is down,
    case 10119:  // or of the consumer.
    case 10158:  // A message with this id is on its way to the replicas.
    case 10065:  // Subjects overlap: another role is creating the same stream at this moment.
      return Code::kUnavailable;
    default:
      return Code::kInternal;
  }
}

[[noreturn]] void FailAsJetStreamSays(int number, std::string_view description) {
  if (number == 10074) {
    Fail(Code::kInvalidArgument, "nats.replicas is over 1, but the NATS server is in no cluster");
  }
  // One number stands for every failure of the store, so only the words tell these apart.
  if (description == "maximum messages exceeded") Fail(Code::kExhausted, "the stream is full");
  if (description.ends_with("no space left on device") || description.ends_with("quota exceeded"))
    Fail(Code::kUnavailable, "the disk of the NATS server is full; free some of it");
  if (number == 10002 || number == 10023 || number == 10028 || number == 10047) {
    Fail(Code::kUnavailable,
         "the NATS server's storage is used up ({}); raise its max_file_store, or the account's "
         "limit",
         description);
  }
  Fail(CodeForJetStreamError(number), "JetStream says: {}{}", description,
       number == 10005 ? "; see nats.replicas" : "");
}

Task<Json> RequestJson(Nats& nats, NatsMessage request) {
  const NatsMessage reply = co_await nats.Request(std::move(request));
  Json json = Json::parse(reply.data, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) Fail(Code::kInternal, "JetStream's reply is not a JSON object");
  if (const auto error = json.find("error"); error != json.end()) {
    FailAsJetStreamSays(error->value("err_code", 0), error->value("description", ""));
  }
  co_return json;
}

Task<Json> CallApi(Nats& nats, const std::string& operation, const Json& body = Json::object()) {
  return RequestJson(nats, {.subject = "$JS.API." + operation, .data = body.dump()});
}

// Nothing if the stream, or the message, is not there.
Task<std::optional<Json>> LookUp(Nats& nats, std::string operation, Json query = Json::object()) {
  try {
    co_return std::optional<Json>(co_await CallApi(nats, operation, query));
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  co_return std::nullopt;
}

Task<std::optional<StoredMessage>> GetMessage(Nats& nats, std::string stream, Json query) {
  const std::optional<Json> reply = co_await LookUp(nats, "STREAM.MSG.GET." + stream, query);
  if (!reply) co_return std::nullopt;
  const Json& found = reply->at("message");
  StoredMessage message{.subject = found.at("subject"), .sequence = found.at("seq")};
  google::protobuf::Base64Unescape(found.value("data", ""), &message.data);
  co_return message;
}

Json StreamConfig(const StreamSpec& spec, uint32_t replicas) {
  Json config = {{"name", spec.name}, {"subjects", {spec.subjects}},
                 {"storage", "file"}, {"num_replicas", replicas},
                 {"max_bytes", -1},   {"max_age", spec.max_age.count()}};
  if (spec.queue_limit) {
    config.update(
        {{"retention", "workqueue"}, {"discard", "new"}, {"max_msgs", *spec.queue_limit}});
  } else if (!spec.log_bytes) {
    config["max_msgs_per_subject"] = 1;
  }
  if (!spec.republish_to.empty()) {
    config["republish"] = {{"src", spec.subjects}, {"dest", spec.republish_to}};
  }
  return config;
}

// Whether the stream exists. The server rewrites its settings in place, which a power cut or a full
// disk could tear, so they are sent only if they differ.
Task<bool> UpdateStream(Nats& nats, const StreamSpec& spec, uint32_t replicas) {
  const std::optional<Json> info = co_await LookUp(nats, "STREAM.INFO." + spec.name);
  if (!info) co_return false;
  const Json& present = info->at("config");
  // Otherwise one role that was started without nats.replicas would throw the copies away.
  const Json wanted = StreamConfig(spec, std::max(replicas, present.value("num_replicas", 1U)));
  Json merged = present;
  merged.update(wanted);
  if (merged != present) co_await CallApi(nats, "STREAM.UPDATE." + spec.name, wanted);
  co_return true;
}

StreamState StateIn(const Json& info) {
  const Json& state = info.at("state");
  return {state.at("messages"), state.at("first_seq"), state.at("last_seq"), state.at("bytes")};
}

}  // namespace

Task<> JetStream::Ensure(const StreamSpec& spec) {
  if (!co_await UpdateStream(nats_, spec, replicas_)) co_await Create(spec);
}

Task<> JetStream::EnsureIfPresent(const StreamSpec& spec) {
  co_await UpdateStream(nats_, spec, replicas_);
}

Task<> JetStream::Create(const StreamSpec& spec) {
  const auto error =
      co_await Failure(CallApi(nats_, "STREAM.CREATE." + spec.name, StreamConfig(spec, replicas_)));
  if (error && error->code() != Code::kConflict) throw Error(*error);
}

Task<> JetStream::Delete(const std::string& stream) {
  const auto error =
      co_await Failure(RequestJson(nats_, {.subject = "$JS.API.STREAM.DELETE." + stream}));
  if (error && error->code() != Code::kNotFound) throw Error(*error);
}

Task<std::vector<std::string>> JetStream::StreamsListeningOn(const std::string& subjects) {
  std::vector<std::string> names;
  for (;;) {
    const Json query = {{"subject", subjects}, {"offset", names.size()}};
    const Json page = co_await CallApi(nats_, "STREAM.NAMES", query);
    const Json& found = page.at("streams");
    for (const Json& name : found) names.push_back(name);
    if (found.empty() || names.size() >= page.at("total")) co_return names;
  }
}

Task<std::map<std::string, StreamState>> JetStream::StatesOfStreamsListeningOn(
    const std::string& subjects) {
  std::map<std::string, StreamState> states;
  for (size_t offset = 0;;) {
    const Json query = {{"subject", subjects}, {"offset", offset}};
    const Json page = co_await CallApi(nats_, "STREAM.LIST", query);
    for (const Json& info : page.at("streams")) states[info["config"]["name"]] = StateIn(info);
    offset += page.at("limit").get<size_t>();
    if (offset >= page.at("total") || page.at("limit") == 0) co_return states;
  }
}

Task<AccountStorage> JetStream::Storage() {
  const Json account = co_await CallApi(nats_, "INFO");
  const int64_t limit = account.at("limits").value("max_storage", int64_t{-1});
  co_return AccountStorage{account.at("storage").get<uint64_t>() / replicas_,
                           limit > 0 ? std::optional<uint64_t>(limit / replicas_) : std::nullopt};
}

Task<StreamState> JetStream::State(const std::string& stream) {
  const std::optional<Json> info = co_await LookUp(nats_, "STREAM.INFO." + stream);
  co_return info ? StateIn(*info) : StreamState();
}

Task<std::vector<std::string>> JetStream::Subjects(const std::string& stream) {
  std::vector<std::string> subjects;
  for (;;) {
    const Json query = {{"subjects_filter", ">"}, {"offset", subjects.size()}};
    const std::optional<Json> page = co_await LookUp(nats_, "STREAM.INFO." + stream, query);
    if (!page) co_return subjects;
    const Json found = page->at("state").value("subjects", Json::object());
    for (const auto& entry : found.items()) subjects.push_back(entry.key());
    if (found.empty() || subjects.size() >= page->value("total", size_t{0})) co_return subjects;
  }
}

Task<uint64_t> JetStream::Publish(NatsMessage message) {
  co_return (co_await RequestJson(nats_, std::move(message))).at("seq").get<uint64_t>();
}

Task<uint64_t> JetStream::PublishAfter(uint64_t sequence, NatsMessage message) {
  message.headers["Nats-Expected-Last-Subject-Sequence"] = std::to_string(sequence);
  return Publish(std::move(message));
}

Task<> JetStream::Append(const StreamSpec& log, NatsMessage message) {
  constexpr uint64_t kAppendsBetweenChecks = 16;
  std::optional<uint64_t> sequence;
  if (const auto error = co_await Failure(StoreResult(Publish(message), sequence))) {
    if (error->code() != Code::kUnavailable) throw Error(*error);
    co_await Create(log);
    sequence = co_await Publish(std::move(message));
  }
  if (*sequence % kAppendsBetweenChecks != 0) co_return;
  const auto trim = [&]() -> Task<> {
    const StreamState state = co_await State(log.name);
    if (state.bytes <= *log.log_bytes) co_return;
    // Somewhat more than is needed, so that the next few appends need not.
    const uint64_t keep = state.messages * (*log.log_bytes / 16 * 15) / state.bytes;
    co_await CallApi(nats_, "STREAM.PURGE." + log.name, {{"keep", std::max<uint64_t>(keep, 1)}});
  };
  co_await Failure(trim());  // The message is stored, whatever becomes of this.
}

Task<std::optional<StoredMessage>> JetStream::Last(const std::string& stream,
                                                   const std::string& subject) {
  return GetMessage(nats_, stream, {{"last_by_subj", subject}});
}

Task<std::optional<StoredMessage>> JetStream::At(const std::string& stream, uint64_t sequence) {
  return GetMessage(nats_, stream, {{"seq", sequence}});
}

Task<std::optional<StoredMessage>> JetStream::Next(const std::string& stream,
                                                   const std::string& subjects, uint64_t sequence) {
  return GetMessage(nats_, stream, {{"seq", sequence}, {"next_by_subj", subjects}});
}

Task<> JetStream::Remove(const std::string& stream, uint64_t sequence, Removal how) {
  const Json request = {{"seq", sequence}, {"no_erase", how == Removal::kQuick}};
  const auto error = co_await Failure(CallApi(nats_, "STREAM.MSG.DELETE." + stream, request));
  if (error && co_await At(stream, sequence)) throw Error(*error);
}

Task<> JetStream::RemoveIf(std::string stream, std::function<bool(const StoredMessage&)> unwanted) {
  for (uint64_t next = 1; const auto message = co_await Next(stream, ">", next);
       next = message->sequence + 1) {
    if (unwanted(*message)) co_await Remove(stream, message->sequence);
  }
}

Task<> JetStream::EnsureConsumer(const std::string& stream, const std::string& name,
                                 Duration ack_wait) {
  const Json config = {{"durable_name", name}, {"ack_policy", "explicit"},
                       {"mem_storage", true},  {"ack_wait", ack_wait.count()},
                       {"max_waiting", 4096},  {"max_ack_pending", 1'000'000}};
  const Json request = {{"stream_name", stream}, {"config", config}};
  const auto turn = co_await consumer_requests_.Acquire();
  co_await CallApi(nats_, Format("CONSUMER.DURABLE.CREATE.{}.{}", stream, name), request);
}

}  // namespace bulkhead
