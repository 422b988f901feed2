// As much of JetStream's API as store/jetstream uses. Any other request fails the test.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tests/simulation/world/stored_stream.h"

namespace bulkhead::simulation {

class JetStreamServer {
 public:
  explicit JetStreamServer(NatsServer& server) : server_(server) {}

  // Whether the message was for JetStream.
  bool Take(const NatsMessage& message);
  void ForgetConsumers();

 private:
  using Json = nlohmann::json;

  bool Pull(const std::string& stream, const NatsMessage& request);
  void TakeReceipt(const NatsMessage& receipt);
  Json Store(StoredStream& stream, const NatsMessage& message);
  Json Answer(std::string_view operation, const Json& request);
  Json Configure(const Json& config);
  Json List(const Json& request, bool in_full);
  Json Describe(StoredStream& stream, bool with_subjects);
  void Reply(const NatsMessage& request, const Json& reply);

  NatsServer& server_;
  std::map<std::string, StoredStream, std::less<>> streams_;
  std::map<std::string, std::string> configs_;  // By stream, as they were given.
};

}  // namespace bulkhead::simulation
