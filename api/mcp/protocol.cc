#include "api/mcp/protocol.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace bulkhead {
std::string_view McpManifest();
}

namespace bulkhead::mcp {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kStatelessVersion = "2026-07-28";
constexpr std::array<std::string_view, 4> kHandshakeVersions = {"2025-11-25", "2025-06-18",
                                                                "2025-03-26", "2024-11-05"};
// The only one that has batches. It is assumed of a client that names none.
constexpr std::string_view kBatchVersion = "2025-03-26";
constexpr size_t kLargestBatch = 100;
constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kMethodNotFound = -32601;
constexpr int kInvalidParams = -32602;
constexpr int kHeaderMismatch = -32020;
constexpr int kUnsupportedVersion = -32022;

const Json& Manifest() {
  static const Json manifest = Json::parse(McpManifest());
  return manifest;
}

const Json* FindTool(const std::string& name) {
  for (const Json& tool : Manifest()["tools"]) {
    if (tool["name"] == name) return &tool;
  }
  return nullptr;
}

Json AllVersions() {
  Json versions = kHandshakeVersions;
  versions.insert(versions.begin(), kStatelessVersion);
  return versions;
}

bool IsHandshakeVersion(std::string_view version) {
  return std::ranges::count(kHandshakeVersions, version) > 0;
}

// Null if there is no such member, or no object.
const Json& Member(const Json& object, const char* name) {
  static const Json null;
  return object.contains(name) ? object[name] : null;
}

std::string TextOf(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::string IdOf(const Json& value) {
  return value.is_string() || value.is_number_integer() ? value.dump() : "";
}

// Its bytes are few for what they could make us build, so its values are counted too.
Json ParseWithinBounds(std::string_view text) {
  int values = 0;
  return Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > 64 || ++values > 10'000)
      Fail(Code::kTooLarge, "the message is nested too deep, or has too many values");
    return true;
  });
}

constexpr std::string_view kEncodedPrefix = "=?base64?";
constexpr std::string_view kEncodedSuffix = "?=";

std::string EncodeHeader(std::string_view value) {
  const bool plain = std::ranges::all_of(value, [](char c) { return c > ' ' && c <= '~'; });
  if (plain && !value.starts_with(kEncodedPrefix)) return std::string(value);
  return Format("{}{}{}", kEncodedPrefix, ToBase64(value), kEncodedSuffix);
}

std::optional<std::string> DecodeHeader(std::string_view value) {
  if (!value.starts_with(kEncodedPrefix)) return std::string(value);
  value.remove_prefix(kEncodedPrefix.size());
  if (!value.ends_with(kEncodedSuffix)) return std::nullopt;
  value.remove_suffix(kEncodedSuffix.size());
  return FromBase64(value);
}

std::string Serialized(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string Success(const Request& request, Json result) {
  if (!request.version.empty()) {
    result["resultType"] = "complete";
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = Manifest()["serverInfo"];
  }
  return Serialized(
      {{"jsonrpc", "2.0"}, {"id", Json::parse(request.id)}, {"result", std::move(result)}});
}

Request RequestOf(const Json& message) {
  Request request;
  // This server asks nothing, so a response means nothing. Its id is not one to answer with.
  if (Member(message, "jsonrpc") == "2.0" && !message.contains("method") &&
      (message.contains("result") || message.contains("error"))) {
    return request;
  }
  const Json& params = Member(message, "params");
  const Json& meta = Member(params, "_meta");
  const Json& arguments = Member(params, "arguments");
  request.id = IdOf(Member(message, "id"));
  request.method = TextOf(Member(message, "method"));
  request.version = TextOf(Member(meta, "io.modelcontextprotocol/protocolVersion"));
  request.proposed_version = TextOf(Member(params, "protocolVersion"));
  request.tool = TextOf(Member(params, "name"));
  request.arguments = arguments.is_null() ? "{}" : arguments.dump();
  request.progress_token = IdOf(Member(meta, "progressToken"));
  if (request.method == "notifications/cancelled")
    request.cancelled_id = IdOf(Member(params, "requestId"));

  if (Member(message, "jsonrpc") != "2.0" || request.method.empty() ||
      (message.contains("id") && request.id.empty())) {
    request.flaw = {400, kInvalidRequest, "expected a JSON-RPC 2.0 request or notification"};
  } else if (!request.id.empty() && request.version == kStatelessVersion &&
             !Member(meta, "io.modelcontextprotocol/clientCapabilities").is_object()) {
    request.flaw = {400, kInvalidParams, "_meta lacks io.modelcontextprotocol/clientCapabilities"};
  } else if (!arguments.is_null() && !arguments.is_object()) {
    request.flaw = {400, kInvalidParams, R"("arguments" must be an object)"};
  }
  return request;
}

RequestBatch Unreadable(int code, std::string why) {
  return {.requests = {{.flaw = Refusal{400, code, std::move(why)}}}};
}

}  // namespace

RequestBatch RequestBatch::Parse(std::string_view text) {
  Json whole;
  try {
    whole = ParseWithinBounds(text);
  } catch (const Json::exception&) {
    return Unreadable(kParseError, "the message is not JSON");
  } catch (const Error& error) {
    return Unreadable(kInvalidRequest, error.what());
  }
  if (!whole.is_array()) {
    RequestBatch batch;
    batch.requests.push_back(RequestOf(whole));
    return batch;
  }
  if (whole.empty() || whole.size() > kLargestBatch)
    return Unreadable(kInvalidRequest, Format("a batch has from 1 to {} messages", kLargestBatch));
  RequestBatch batch{.is_batch = true};
  for (const Json& message : whole) {
    Request& request = batch.requests.emplace_back(RequestOf(message));
    if (request.method == "initialize")
      request.flaw = {400, kInvalidRequest, "initialize cannot be part of a batch"};
    batch.texts.push_back(message.dump());
  }
  return batch;
}

std::optional<Refusal> RequestBatch::Check(std::string_view version) const {
  if (!is_batch) return std::nullopt;
  for (const Request& request : requests) {
    if (!request.version.empty()) version = request.version;
  }
  if (version.empty() || version == kBatchVersion) return std::nullopt;
  return Refusal{400, kInvalidRequest,
                 Format("revision {} has no batches; send each message by itself", Quote(version))};
}

std::string AgreedVersion(const Request& initialize) {
  return IsHandshakeVersion(initialize.proposed_version) ? initialize.proposed_version
                                                         : std::string(kHandshakeVersions[0]);
}

Headers Request::MirrorHeaders() const {
  Headers headers;
  if (version.empty()) return headers;
  headers.Add(kVersionHeader, EncodeHeader(version));
  headers.Add("Mcp-Method", EncodeHeader(method));
  if (method == "tools/call") headers.Add("Mcp-Name", EncodeHeader(tool));
  return headers;
}

std::optional<Refusal> Request::Check(const Headers& headers) const {
  if (flaw || id.empty()) return flaw;
  for (const auto& [name, value] : MirrorHeaders().fields) {
    const auto given = headers.Get(name);
    if (!given || DecodeHeader(*given) != DecodeHeader(value))
      return Refusal{400, kHeaderMismatch, Format("the header {} must be {}", name, Quote(value))};
  }
  const bool stateless = !version.empty();
  const std::string_view used =
      stateless ? version : headers.Get(kVersionHeader).value_or(kBatchVersion);
  if (!stateless && (used == kStatelessVersion || method == "server/discover"))
    return Refusal{400, kInvalidParams, "_meta lacks io.modelcontextprotocol/protocolVersion"};
  if (stateless ? used != kStatelessVersion : !IsHandshakeVersion(used) && method != "initialize") {
    return Refusal{400, kUnsupportedVersion, Format("unsupported protocol version {}", Quote(used)),
                   Serialized({{"supported", AllVersions()}, {"requested", used}})};
  }
  const bool known =
      method == "tools/list" || method == "tools/call" ||
      (stateless ? method == "server/discover" : method == "initialize" || method == "ping");
  // To a client that has shaken hands, a 404 would mean that its session has ended.
  if (!known)
    return Refusal{stateless ? 404 : 200, kMethodNotFound,
                   Format("unknown method {}", Quote(method))};
  if (method == "tools/call" && !FindTool(tool))
    return Refusal{stateless ? 400 : 200, kInvalidParams, Format("unknown tool {}", Quote(tool))};
  return std::nullopt;
}

void CheckArguments(const Request& call) {
  const Json& schema = (*FindTool(call.tool))["inputSchema"];
  const Json& properties = schema["properties"];
  const Json given = Json::parse(call.arguments);
  for (const auto& [name, value] : given.items()) {
    if (!properties.contains(name)) {
      std::vector<std::string> names;
      for (const auto& property : properties.items()) names.push_back(property.key());
      Fail(Code::kInvalidArgument, "unknown argument {}; {} takes {}", Quote(name), call.tool,
           names.empty() ? "none" : Join(names, ", "));
    }
    const Json& choices = Member(properties[name], "enum");
    if (!value.is_null() && choices.is_array() && std::ranges::count(choices, value) == 0)
      Fail(Code::kInvalidArgument, "{} must be one of {}", Quote(name), choices.dump());
  }
  for (const Json& name : Member(schema, "required")) {
    if (Member(given, TextOf(name).c_str()).is_null())
      Fail(Code::kInvalidArgument, "{} needs the argument {}", call.tool, name.dump());
  }
}

std::string Answer(const Request& request, std::string_view network) {
  Json result = Json::object();
  if (request.method == "tools/list") {
    result["tools"] = Manifest()["tools"];
    // Many clients never show a model the server's instructions.
    result["tools"][0]["description"].get_ref<std::string&>() += Format(" {}", network);
  } else if (request.method != "ping") {
    result["capabilities"]["tools"] = Json::object();
    result["instructions"] = Format("{} {}", TextOf(Manifest()["instructions"]), network);
  }
  if (request.method == "initialize") {
    result["serverInfo"] = Manifest()["serverInfo"];
    result["protocolVersion"] = AgreedVersion(request);
  }
  if (request.method == "server/discover") result["supportedVersions"] = AllVersions();
  if (!request.version.empty()) result.update({{"ttlMs", 300'000}, {"cacheScope", "private"}});
  return Success(request, std::move(result));
}

std::string Answer(const Request& call, const ToolResult& result) {
  Json reply = {{"content", Json::array()}, {"isError", result.is_error}};
  for (const auto& [text, image_type] : result.content) {
    reply["content"].push_back(
        image_type.empty() ? Json{{"type", "text"}, {"text", text}}
                           : Json{{"type", "image"}, {"data", text}, {"mimeType", image_type}});
  }
  if (!result.structured.empty()) reply["structuredContent"] = Json::parse(result.structured);
  return Success(call, std::move(reply));
}

std::string Answer(const Request& request, const Refusal& refusal) {
  Json error = {{"code", refusal.code}, {"message", refusal.message}};
  if (!refusal.data.empty()) error["data"] = Json::parse(refusal.data);
  Json reply = {{"jsonrpc", "2.0"}, {"error", std::move(error)}};
  // Where JSON-RPC has null for an id that could not be read, every revision has none.
  if (!request.id.empty()) reply["id"] = Json::parse(request.id);
  return Serialized(reply);
}

std::string Progress(const Request& call, int steps) {
  const Json params = {{"progressToken", Json::parse(call.progress_token)}, {"progress", steps}};
  return Serialized({{"jsonrpc", "2.0"}, {"method", "notifications/progress"}, {"params", params}});
}

}  // namespace bulkhead::mcp
