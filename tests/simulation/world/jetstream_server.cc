#include "tests/simulation/world/jetstream_server.h"

#include <google/protobuf/stubs/strutil.h>

#include <nlohmann/json.hpp>

#include "base/text/text.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {
namespace {

constexpr const char* kNoSpace = "write: no space left on device";

nlohmann::json Refusal(int code, const char* description) {
  return {{"error", {{"err_code", code}, {"description", description}}}};
}

Duration DurationIn(const nlohmann::json& object, const char* field) {
  return Duration(object.at(field).get<int64_t>());
}

nlohmann::json Find(StoredStream& stream, const nlohmann::json& query) {
  const StoredStream::Entries& entries = stream.entries();
  auto found = entries.end();
  if (query.contains("last_by_subj")) {
    found = entries.find(stream.LastOf(query.at("last_by_subj")));
  } else if (query.contains("next_by_subj")) {
    const std::string pattern = query.at("next_by_subj");
    found = std::find_if(
        entries.lower_bound(query.at("seq").get<uint64_t>()), entries.end(),
        [&](const auto& each) { return SubjectMatches(pattern, each.second.subject); });
  } else {
    found = entries.find(query.at("seq").get<uint64_t>());
  }
  if (found == entries.end()) return Refusal(10037, "no message found");
  std::string data;
  google::protobuf::Base64Escape(found->second.data, &data);
  return {{"message", {{"subject", found->second.subject}, {"seq", found->first}, {"data", data}}}};
}

}  // namespace

bool JetStreamServer::Take(const NatsMessage& message) {
  constexpr std::string_view kApi = "$JS.API.";
  const std::string& subject = message.subject;
  if (subject.starts_with("$JS.API.CONSUMER.MSG.NEXT."))
    return Pull(std::string(Split(subject, '.').at(5)), message);
  if (subject.starts_with("$JS.ACK.")) {
    TakeReceipt(message);
  } else if (subject.starts_with(kApi)) {
    Reply(message, Answer(subject.substr(kApi.size()), Json::parse(message.data)));
  } else if (subject == "$SYS.REQ.USER.INFO") {
    Reply(message, {{"server", {{"ver", "2.14.0"}}}});
  } else {
    const auto listener = std::ranges::find_if(streams_, [&](const auto& each) {
      return SubjectMatches(each.second.settings.subjects, subject);
    });
    if (listener == streams_.end()) return false;
    Reply(message, Store(listener->second, message));
  }
  return true;
}

void JetStreamServer::ForgetConsumers() {
  for (auto& [name, stream] : streams_) stream.ForgetConsumer();
}

bool JetStreamServer::Pull(const std::string& stream, const NatsMessage& request) {
  const Json order = Json::parse(request.data);
  const auto found = streams_.find(stream);
  return found != streams_.end() &&
         found->second.Pull(request.reply_to, order.at("batch"), DurationIn(order, "expires"));
}

void JetStreamServer::TakeReceipt(const NatsMessage& receipt) {
  const auto tokens = Split(receipt.subject, '.');
  StoredStream& stream = streams_.at(std::string(tokens.at(2)));
  const uint64_t sequence = ParseNumber<uint64_t>(tokens.at(5)).value();
  const auto [verdict, detail] = Cut(receipt.data, ' ');
  if (verdict == "+ACK") return stream.Acknowledge(sequence);
  if (verdict == "+WPI") return stream.RedeliverLater(sequence, std::nullopt);
  stream.RedeliverLater(sequence, DurationIn(Json::parse(detail), "delay"));
}

JetStreamServer::Json JetStreamServer::Store(StoredStream& stream, const NatsMessage& message) {
  const auto expected = message.headers.find("Nats-Expected-Last-Subject-Sequence");
  if (expected != message.headers.end() &&
      expected->second != std::to_string(stream.LastOf(message.subject)))
    return Refusal(10071, "wrong last sequence");
  if (server_.disk_full.Strikes()) return Refusal(10077, kNoSpace);
  if (stream.full()) return Refusal(10077, "maximum messages exceeded");
  return {{"seq", stream.Append(message)}};
}

JetStreamServer::Json JetStreamServer::Answer(std::string_view operation, const Json& request) {
  const auto is = [&](std::string_view prefix) { return operation.starts_with(prefix); };
  if (is("INFO")) return {{"storage", 0}, {"limits", {{"max_storage", -1}}}};
  if (is("STREAM.NAMES") || is("STREAM.LIST")) return List(request, is("STREAM.LIST"));

  const std::string name(is("CONSUMER.") ? Split(operation, '.').at(3)
                                         : operation.substr(operation.rfind('.') + 1));
  const auto found = streams_.find(name);
  if (is("STREAM.CREATE.") && found == streams_.end()) return Configure(request);
  if (found == streams_.end()) return Refusal(10059, "stream not found");
  StoredStream& stream = found->second;

  if (is("STREAM.MSG.GET.")) return Find(stream, request);
  if (is("STREAM.INFO.")) return Describe(stream, request.contains("subjects_filter"));
  if (is("STREAM.UPDATE.")) return Configure(request);
  if (is("STREAM.CREATE.")) {
    if (configs_[name] != request.dump()) return Refusal(10058, "stream name already in use");
  } else if (is("STREAM.MSG.DELETE.")) {
    if (!stream.Erase(request.at("seq"))) return Refusal(10057, "no message found");
  } else if (is("STREAM.PURGE.")) {
    while (stream.entries().size() > request.at("keep"))
      stream.Erase(stream.entries().begin()->first);
  } else if (is("CONSUMER.DURABLE.CREATE.")) {
    stream.EnsureConsumer(DurationIn(request.at("config"), "ack_wait"));
  } else {
    TheWorld().Fail(Format("the simulated JetStream does not know {}", operation));
  }
  return Json::object();
}

JetStreamServer::Json JetStreamServer::Configure(const Json& config) {
  if (server_.disk_full.Strikes()) return Refusal(10049, kNoSpace);
  const std::string name = config.at("name");
  configs_[name] = config.dump();
  StoredStream::Settings& settings = streams_.try_emplace(name, server_).first->second.settings;
  settings = {.name = name,
              .subjects = config.at("subjects").at(0),
              .last_per_subject = config.contains("max_msgs_per_subject"),
              .max_age = DurationIn(config, "max_age")};
  if (config.contains("max_msgs")) settings.queue_limit = config.at("max_msgs").get<size_t>();
  if (config.contains("republish")) settings.republish_to = config.at("republish").at("dest");
  return Json::object();
}

// Everything fits on the first page.
JetStreamServer::Json JetStreamServer::List(const Json& request, bool in_full) {
  const std::string pattern = request.at("subject");
  Json found = Json::array();
  for (auto& [name, stream] : streams_) {
    if (SubjectMatches(pattern, stream.settings.subjects))
      found.push_back(in_full ? Describe(stream, false) : Json(name));
  }
  return {{"total", found.size()}, {"limit", found.size()}, {"streams", found}};
}

JetStreamServer::Json JetStreamServer::Describe(StoredStream& stream, bool with_subjects) {
  const StoredStream::Entries& entries = stream.entries();
  Json subjects = Json::object();
  size_t bytes = 0;
  for (const auto& [sequence, entry] : entries) {
    bytes += entry.data.size();
    if (with_subjects) subjects[entry.subject] = 1;
  }
  const uint64_t first = entries.empty() ? stream.last_sequence() + 1 : entries.begin()->first;
  const Json state = {{"messages", entries.size()},
                      {"bytes", bytes},
                      {"first_seq", first},
                      {"last_seq", stream.last_sequence()},
                      {"subjects", subjects}};
  return {{"config", Json::parse(configs_[stream.settings.name])},
          {"state", state},
          {"total", subjects.size()}};
}

void JetStreamServer::Reply(const NatsMessage& request, const Json& reply) {
  server_.Route(request.reply_to, {.subject = request.reply_to, .data = reply.dump()});
}

}  // namespace bulkhead::simulation
