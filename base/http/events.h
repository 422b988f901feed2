// Server-sent events.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead {

struct ServerEvent {
  bool operator==(const ServerEvent&) const = default;

  std::string type;
  std::string data;
  std::string id;  // A client that reconnects sends the last one it saw as Last-Event-ID.
};

// Keeps a quiet connection open, and finds out whether it still is.
constexpr std::string_view kServerEventHeartbeat = ":\n\n";

std::string Serialize(const ServerEvent& event);

class ServerEventDecoder {
 public:
  void Feed(std::string_view bytes);
  std::optional<ServerEvent> Next();

 private:
  void TakeLine(std::string_view line);

  std::string line_;
  ServerEvent event_;
  std::deque<ServerEvent> complete_;
};

}  // namespace bulkhead
