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
    case 10071:  // Wrong last sequence.
      return Code::kConflict;
    case 10023:  // Out of storage.
    case 10077:  // The store refused the message: a limit was reached.
      return Code::kExhausted;
    case 10008:  // JetStream is starting, or has no leader.
    case 10039:
    case 10065:  // Subjects overlap: another role is creating the same stream at this moment.
      return Code::kUnavailable;
    default:
      return Code::kInternal;
  }
}

Task<Json> RequestJson(Nats& nats, NatsMessage request) {
  const NatsMessage reply = co_await nats.Request(std::move(request));
  Json json = Json::parse(reply.data, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) Fail(Code::kInternal, "JetStream's reply is not a JSON object");
  if (const auto error = json.find("error"); error != json.end()) {
    Fail(CodeForJetStreamError(error->value("err_code", 0)), "JetStream says: {}",
         error->value("description", ""));
  }
  co_return json;
}

Task<Json> CallApi(Nats& nats, const std::string& operation, const Json& body = Json::object()) {
  return RequestJson(nats, {.subject = "$JS.API." + operation, .data = body.dump()});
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
  const auto error = co_await Failure(CallApi(nats_, "STREAM.CREATE." + spec.name, config));
  if (!error) co_return;
  if (error->code() != Code::kConflict) throw Error(*error);
  co_await CallApi(nats_, "STREAM.UPDATE." + spec.name, config);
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
