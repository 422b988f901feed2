#include "api/mcp/protocol.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/error.h"
#include "base/text.h"

namespace bulkhead {
std::string_view McpManifest();
}

namespace bulkhead::mcp {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kStatelessVersion = "2026-07-28";
constexpr std::array<std::string_view, 4> kHandshakeVersions = {"2025-11-25", "2025-06-18",
                                                                "2025-03-26", "2024-11-05"};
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

}  // namespace

Request Request::Parse(std::string_view text) {
  Request request;
  Json message;
  try {
    message = ParseWithinBounds(text);
  } catch (const Json::exception&) {
    request.flaw = {400, kParseError, "the message is not JSON"};
    return request;
  } catch (const Error& error) {
    request.flaw = {400, kInvalidRequest, error.what()};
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
    request.flaw = {400, kInvalidRequest, "expected one JSON-RPC 2.0 request or notification"};
  } else if (!request.id.empty() && request.version == kStatelessVersion &&
             !Member(meta, "io.modelcontextprotocol/clientCapabilities").is_object()) {
    request.flaw = {400, kInvalidParams, "_meta lacks io.modelcontextprotocol/clientCapabilities"};
  } else if (!arguments.is_null() && !arguments.is_object()) {
    request.flaw = {400, kInvalidParams, R"("arguments" must be an object)"};
  }
  return request;
}

Headers Request::MirrorHeaders() const {
  Headers headers;
  if (version.empty()) return headers;
  headers.Add("MCP-Protocol-Version", EncodeHeader(version));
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
      stateless ? version : headers.Get("MCP-Protocol-Version").value_or(kHandshakeVersions[0]);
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
    result["protocolVersion"] = IsHandshakeVersion(request.proposed_version)
                                    ? request.proposed_version
                                    : kHandshakeVersions[0];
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
  const Json id = request.id.empty() ? Json() : Json::parse(request.id);
  return Serialized({{"jsonrpc", "2.0"}, {"id", id}, {"error", error}});
}

std::string Progress(const Request& call, int steps) {
  const Json params = {{"progressToken", Json::parse(call.progress_token)}, {"progress", steps}};
  return Serialized({{"jsonrpc", "2.0"}, {"method", "notifications/progress"}, {"params", params}});
}

}  // namespace bulkhead::mcp
