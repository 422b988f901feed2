// Holds schemas/openapi.json to the routes that are served and to the .proto files.
//
// Its paths are written by hand. Its schemas are made here, so after a change to a message, copy
// the file that the failing test names.
#include <google/protobuf/descriptor.pb.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "api/native/routes.h"
#include "base/io/process.h"
#include "base/text/text.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;
using Ordered = nlohmann::ordered_json;

const Path kSource = BULKHEAD_SOURCE_DIR;

std::string DocumentText() { return ReadFile(kSource / "schemas/openapi.json"); }

// The first group of each match.
std::set<std::string> FindAll(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

// With their comments, which the compiled descriptors lack.
void LoadProtos(pb::DescriptorPool& pool) {
  Command protoc{.argv = {"protoc", "-I.", "--include_imports", "--include_source_info",
                          "--descriptor_set_out=/dev/stdout"},
                 .environment = CurrentEnvironment(),
                 .folder = kSource};
  for (const Path& file :
       std::set<Path>(std::filesystem::directory_iterator(kSource / "schemas"), {})) {
    if (file.extension() == ".proto") protoc.argv.push_back("schemas" / file.filename());
  }
  const auto files = FromBinary<pb::FileDescriptorSet>(Await(Capture(protoc)).out);
  for (const pb::FileDescriptorProto& file : files.file()) pool.BuildFile(file);
}

template <class Descriptor>
Ordered Described(Ordered schema, const Descriptor& descriptor) {
  pb::SourceLocation place;
  descriptor.GetSourceLocation(&place);
  const std::string comment = std::regex_replace(place.leading_comments + place.trailing_comments,
                                                 std::regex(R"(\s+)"), " ");
  if (!Trim(comment).empty()) schema["description"] = Trim(comment);
  return schema;
}

class SchemaWriter {
 public:
  // Of the message, and of all that it refers to.
  Ordered Refer(const pb::Descriptor& message) {
    const std::string name = message.full_name().substr(message.file()->package().size() + 1);
    if (schemas_.try_emplace(name).second) {
      Ordered schema = Described({{"type", "object"}}, message);
      schema["properties"] = Ordered::object();
      for (int i = 0; i < message.field_count(); ++i) {
        const pb::FieldDescriptor& field = *message.field(i);
        schema["properties"][field.json_name()] = Described(OfField(field), field);
      }
      schemas_[name] = std::move(schema);
    }
    return {{"$ref", "#/components/schemas/" + name}};
  }

  Ordered schemas() const { return schemas_; }

 private:
  Ordered OfField(const pb::FieldDescriptor& field) {
    if (field.is_map()) {
      return {{"type", "object"},
              {"additionalProperties", OfValue(*field.message_type()->map_value())}};
    }
    if (field.is_repeated()) return {{"type", "array"}, {"items", OfValue(field)}};
    Ordered schema = OfValue(field);
    if (field.has_presence()) schema["x-optional"] = true;  // A reply has every other field.
    return schema;
  }

  Ordered OfValue(const pb::FieldDescriptor& field) {
    if (const pb::Descriptor* message = field.message_type()) {
      if (message->full_name() != "google.protobuf.Timestamp") return Refer(*message);
      return {{"type", "string"}, {"format", "date-time"}};
    }
    if (const pb::EnumDescriptor* choices = field.enum_type()) {
      Ordered schema = {{"type", "string"}};
      for (int i = 0; i < choices->value_count(); ++i)
        schema["enum"].push_back(choices->value(i)->name());
      return schema;
    }
    const std::string type = field.type_name();
    if (type == "string") return {{"type", "string"}};
    if (type == "bool") return {{"type", "boolean"}};
    if (type == "double") return {{"type", "number"}};
    if (type == "bytes") return {{"type", "string"}, {"contentEncoding", "base64"}};
    return {{"type", type.ends_with("64") ? "string" : "integer"}, {"format", type}};
  }

  std::map<std::string, Ordered> schemas_;
};

// Whatever is short, or has no members of its own, takes one line.
std::string LaidOut(const Ordered& value, const std::string& indent = "") {
  const bool is_object = value.is_object();
  if (!is_object && !value.is_array()) return value.dump();
  std::vector<std::string> parts;
  bool is_flat = true;
  for (const auto& [key, member] : value.items()) {
    parts.push_back((is_object ? JsonQuote(key) + ": " : "") + LaidOut(member, indent + "  "));
    is_flat &= member.is_primitive();
  }
  std::string inside = Join(parts, ", ");
  if (!is_flat && indent.size() + inside.size() > 120)
    inside = Format("\n{0}  {1}\n{0}", indent, Join(parts, ",\n" + indent + "  "));
  return is_object ? '{' + inside + '}' : '[' + inside + ']';
}

TEST(OpenApi, HasTheSchemasOfTheProtoFiles) {
  pb::DescriptorPool pool;
  LoadProtos(pool);
  Ordered document = Ordered::parse(DocumentText());
  document["components"]["schemas"] = nullptr;
  SchemaWriter writer;
  // The data of an event is named in a description: "(a CellEvent)".
  for (const std::string& name :
       FindAll(document.dump(), R"((?:#/components/schemas/|\(an? )([A-Z]\w+))")) {
    const pb::Descriptor* message = pool.FindMessageTypeByName("bulkhead." + name);
    ASSERT_TRUE(message) << "there is no message " << name;
    writer.Refer(*message);
  }
  document["components"]["schemas"] = writer.schemas();
  const Path fresh = Path(BULKHEAD_BINARY).replace_filename("openapi.json");
  WriteFile(fresh, LaidOut(document) + '\n', 0644);
  EXPECT_TRUE(ReadFile(fresh) == DocumentText()) << "cp " << fresh << " schemas/";
}

TEST(OpenApi, HasTheRoutesThatAreServedAndNoOthers) {
  const LocalServer nats(LocalServer::kNats);
  const TemporaryFolder data;
  const Config config = StoreConfig(nats, data);
  System system(config);
  Router router;
  NativeRoutes native(router, system);
  AddNativeRoutes(native);
  std::set<std::string> served;
  for (const Router::Route& route : router.routes()) {
    served.insert(Format("{} {}", route.method == "*" ? "GET" : route.method,
                         ReplaceAll(route.pattern, "...}", "}")));
  }
  std::set<std::string> described;
  const Ordered document = Ordered::parse(DocumentText());
  for (const auto& [path, item] : document["paths"].items()) {
    for (const auto& [method, operation] : item.items()) {
      if (method != "parameters") described.insert(Format("{} {}", ToUpper(method), path));
    }
  }
  EXPECT_THAT(described, testing::ContainerEq(served));
}

TEST(OpenApi, HasTheQueryParametersThatRoutesRead) {
  std::string code;
  for (const auto& file : std::filesystem::directory_iterator(kSource / "api/native"))
    code += ReadFile(file);
  const auto read =
      FindAll(code, R"re(\b(?:Text|Number|SmallNumber|Flag|FilePath|Pairs|Choice<.+>)\("(\w+)")re");
  const auto described =
      FindAll(Ordered::parse(DocumentText()).dump(), R"re("name":"(\w+)","in":"query")re");
  EXPECT_THAT(described, testing::ContainerEq(read));
}

}  // namespace
}  // namespace bulkhead
