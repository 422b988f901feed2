// The messages of the Model Context Protocol. All of this is pure.
//
// Since revision 2026-07-28 each request states its version. Earlier ones open with `initialize`,
// but nothing that is agreed there matters to this server, so it serves both without sessions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/http/message.h"

namespace bulkhead::mcp {

constexpr size_t kLargestMessage = 16_MiB;
// Holds an Egress in JSON: the policy of the sandboxes that the tools make and use.
constexpr std::string_view kEgressHeader = "Bulkhead-Egress";
constexpr std::string_view kVersionHeader = "MCP-Protocol-Version";
constexpr int kInternalError = -32603;

// A JSON-RPC error, and the HTTP status that goes with it.
struct Refusal {
  int status;
  int code;
  std::string message;
  std::string data;  // JSON.
};

// A client's message. Ids and arguments are kept as JSON.
struct Request {
  // Those that repeat its body over HTTP.
  Headers MirrorHeaders() const;
  // Why it cannot be served, having come with these headers.
  std::optional<Refusal> Check(const Headers& headers) const;

  std::string id;  // None for a notification, or a response.
  std::string method;
  std::string version;  // Only if the request states it.
  std::string proposed_version;
  std::string tool;
  std::string arguments;
  std::string progress_token;
  std::string cancelled_id;
  std::optional<Refusal> flaw;
};

// What a client sends at once: one message, or a batch.
struct RequestBatch {
  static RequestBatch Parse(std::string_view text);

  // Why it cannot be served at all under this revision, which is empty if it is not known.
  std::optional<Refusal> Check(std::string_view version) const;

  std::vector<Request> requests;
  std::vector<std::string> texts;  // Of each, in a batch.
  bool is_batch = false;
};

struct Content {
  std::string text;  // Base64 for an image.
  std::string image_type;
};

struct ToolResult {
  std::vector<Content> content;
  std::string structured;  // JSON, for a tool that has an output schema.
  bool is_error = false;
};

// The revision that holds after an `initialize`.
std::string AgreedVersion(const Request& initialize);

// Throws kInvalidArgument unless the arguments are those that the tool's schema names.
void CheckArguments(const Request& call);

// To any request but a tool's call. `network` tells the model what its code can reach.
std::string Answer(const Request& request, std::string_view network);
std::string Answer(const Request& call, const ToolResult& result);
std::string Answer(const Request& request, const Refusal& refusal);
std::string Progress(const Request& call, int steps);

}  // namespace bulkhead::mcp
