#include "store/jetstream.h"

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
    case 10002:  // Out of storage.
    case 10023:
    case 10028:
    case 10047:
    case 10077:  // The store refused the message: a limit was reached.
      return Code::kExhausted;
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
  // A node that is shutting down reports that as it would a full stream.
  const bool closing = description.ends_with("store is closed");
  Fail(closing ? Code::kUnavailable : CodeForJetStreamError(number), "JetStream says: {}{}",
       description, number == 10005 ? "; see nats.replicas" : "");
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

Task<Json> CreateOrUpdate(Nats& nats, std::string stream, Json config) {
  try {
    co_return co_await CallApi(nats, "STREAM.CREATE." + stream, config);
  } catch (const Error& error) {
    if (error.code() != Code::kConflict) throw;
  }
  // Otherwise one role that was started without nats.replicas would throw the copies away.
  const Json present = (co_await CallApi(nats, "STREAM.INFO." + stream)).at("config");
  config["num_replicas"] =
      std::max(config.value("num_replicas", 1), present.value("num_replicas", 1));
  co_return co_await CallApi(nats, "STREAM.UPDATE." + stream, config);
}

Task<std::optional<StoredMessage>> GetMessage(Nats& nats, std::string stream, Json query) {
  Json reply;
  try {
    reply = co_await CallApi(nats, "STREAM.MSG.GET." + stream, query);
  } catch (const Error& error) {
    if (error.code() == Code::kNotFound) co_return std::nullopt;
    throw;
  }
  const Json& found = reply.at("message");
  StoredMessage message{.subject = found.at("subject"), .sequence = found.at("seq")};
  google::protobuf::Base64Unescape(found.value("data", ""), &message.data);
  co_return message;
}

}  // namespace

Task<> JetStream::Ensure(const StreamSpec& spec) {
  Json config = {{"name", spec.name},
                 {"subjects", {spec.subjects}},
                 {"storage", "file"},
                 {"num_replicas", replicas_},
                 {"max_age", spec.max_age.count()}};
  if (spec.queue_limit) {
    config.update(
        {{"retention", "workqueue"}, {"discard", "new"}, {"max_msgs", *spec.queue_limit}});
  } else if (spec.log_bytes) {
    config["max_bytes"] = *spec.log_bytes;
  } else {
    config["max_msgs_per_subject"] = 1;
  }
  if (!spec.republish_to.empty()) {
    config["republish"] = {{"src", spec.subjects}, {"dest", spec.republish_to}};
  }
  const Json made = co_await CreateOrUpdate(nats_, spec.name, std::move(config));
  before_2_10_ = !made.at("config").contains("compression");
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

Task<StreamState> JetStream::State(const std::string& stream) {
  const Json state = (co_await CallApi(nats_, "STREAM.INFO." + stream)).at("state");
  co_return StreamState{state.at("messages"), state.at("first_seq"), state.at("last_seq")};
}

Task<std::vector<std::string>> JetStream::Subjects(const std::string& stream) {
  std::vector<std::string> subjects;
  for (;;) {
    const Json query = {{"subjects_filter", ">"}, {"offset", subjects.size()}};
    const Json page = co_await CallApi(nats_, "STREAM.INFO." + stream, query);
    const Json found = page.at("state").value("subjects", Json::object());
    for (const auto& entry : found.items()) subjects.push_back(entry.key());
    if (found.empty() || subjects.size() >= page.value("total", size_t{0})) co_return subjects;
  }
}

Task<uint64_t> JetStream::Publish(NatsMessage message) {
  co_return (co_await RequestJson(nats_, std::move(message))).at("seq").get<uint64_t>();
}

Task<uint64_t> JetStream::PublishAfter(uint64_t sequence, NatsMessage message) {
  message.headers["Nats-Expected-Last-Subject-Sequence"] = std::to_string(sequence);
  // A cluster of 2.9.10 checks a sequence other than 0 only before it replicates the write, so
  // racing writers all pass. It checks ids afterwards, so they share one. Later servers need no
  // such help, and 2.10 would go on refusing the id of a write that a change of leader dropped.
  if (replicated() && before_2_10_ && sequence != 0) {
    message.headers["Nats-Msg-Id"] = Format("after-{}", sequence);
  }
  const Json reply = co_await RequestJson(nats_, std::move(message));
  if (reply.value("duplicate", false)) Fail(Code::kConflict, "another write came first");
  co_return reply.at("seq").get<uint64_t>();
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

Task<> JetStream::Remove(const std::string& stream, uint64_t sequence) {
  const Json request = {{"seq", sequence}, {"no_erase", true}};
  const auto error = co_await Failure(CallApi(nats_, "STREAM.MSG.DELETE." + stream, request));
  if (error && co_await At(stream, sequence)) throw Error(*error);
}

Task<> JetStream::EnsureConsumer(const std::string& stream, const std::string& name,
                                 Duration ack_wait) {
  const Json config = {{"durable_name", name}, {"ack_policy", "explicit"},
                       {"mem_storage", true},  {"ack_wait", ack_wait.count()},
                       {"max_waiting", 4096},  {"max_ack_pending", 1'000'000}};
  const Json request = {{"stream_name", stream}, {"config", config}};
  co_await CallApi(nats_, Format("CONSUMER.DURABLE.CREATE.{}.{}", stream, name), request);
}

}  // namespace bulkhead
