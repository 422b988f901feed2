#include "model/config.h"

#include <pwd.h>

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "model/languages.h"
#include "model/resources.h"

namespace bulkhead {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::string_view kVariablePrefix = "BULKHEAD_";

const FieldDescriptor& FindField(const Message& table, std::string_view name,
                                 const std::string& where) {
  const auto& type = *table.GetDescriptor();
  if (const auto* field = type.FindFieldByName(std::string(name))) return *field;
  std::vector<std::string> known(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) known[i] = type.field(i)->name();
  Fail(Code::kInvalidArgument, "{}: unknown key {}; known here: {}", where, Quote(name),
       Join(known, ", "));
}

[[noreturn]] void FailType(const FieldDescriptor& field, std::string_view expected,
                           const std::string& where) {
  Fail(Code::kInvalidArgument, "{}: {} must be {}", where, field.name(), expected);
}

// Sets a field, or adds to it if it is repeated, from the text of a value.
void SetScalar(Message& table, const FieldDescriptor& field, const std::string& text,
               const std::string& where) {
  const auto& access = *table.GetReflection();
  const bool add = field.is_repeated();
  using Reflection = google::protobuf::Reflection;
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    add ? access.AddString(&table, &field, text) : access.SetString(&table, &field, text);
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
    if (text != "true" && text != "false") FailType(field, "true or false", where);
    access.SetBool(&table, &field, text == "true");
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_UINT32) {
    const auto number = ParseNumber<uint32_t>(text);
    if (!number) FailType(field, "a whole number from 0 to 4294967295", where);
    (access.*(add ? &Reflection::AddUInt32 : &Reflection::SetUInt32))(&table, &field, *number);
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
    const auto number = ParseNumber<uint64_t>(text);
    if (!number) FailType(field, "a whole number that is not negative", where);
    access.SetUInt64(&table, &field, *number);
  } else if (const auto* type = field.enum_type()) {
    std::vector<std::string> names(type->value_count());
    for (int i = 0; i < type->value_count(); ++i) names[i] = type->value(i)->name();
    const auto* value = type->FindValueByName(text);
    if (!value) FailType(field, "one of: " + Join(names, ", "), where);
    access.SetEnum(&table, &field, value);
  } else {
    FailType(field, "a table", where);
  }
}

class TomlReader {
 public:
  explicit TomlReader(std::string_view file_name) : file_name_(file_name) {}

  void ReadTable(const toml::table& source, Message& table) const {
    for (const auto& [key, node] : source) {
      const FieldDescriptor& field = FindField(table, key.str(), Where(key.source()));
      if (field.is_map()) {
        ReadMap(node, table, field);
      } else if (!field.is_repeated()) {
        ReadValue(node, table, field);
      } else if (const toml::array* elements = node.as_array()) {
        for (const toml::node& element : *elements) ReadValue(element, table, field);
      } else {
        FailType(field, "a list", Where(node.source()));
      }
    }
  }

  std::string Where(const toml::source_region& region) const {
    return Format("{}, line {}", file_name_, region.begin.line);
  }

 private:
  void ReadMap(const toml::node& node, Message& table, const FieldDescriptor& field) const {
    if (!node.is_table()) FailType(field, "a table", Where(node.source()));
    for (const auto& [key, value] : *node.as_table()) {
      Message& entry = *table.GetReflection()->AddMessage(&table, &field);
      SetScalar(entry, *field.message_type()->map_key(), std::string(key.str()), {});
      ReadValue(value, entry, *field.message_type()->map_value());
    }
  }

  void ReadValue(const toml::node& node, Message& table, const FieldDescriptor& field) const {
    const std::string where = Where(node.source());
    const auto& access = *table.GetReflection();
    if (field.message_type() && node.is_table()) {
      ReadTable(*node.as_table(), field.is_repeated() ? *access.AddMessage(&table, &field)
                                                      : *access.MutableMessage(&table, &field));
    } else if (const auto* text = node.as_string()) {
      SetScalar(table, field, text->get(), where);
    } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      FailType(field, "a string in quotes", where);
    } else if (const auto* number = node.as_integer()) {
      SetScalar(table, field, std::to_string(number->get()), where);
    } else if (const auto* flag = node.as_boolean()) {
      SetScalar(table, field, flag->get() ? "true" : "false", where);
    } else {
      SetScalar(table, field, "", where);  // Fails, saying what the field takes.
    }
  }

  std::string_view file_name_;
};

void ApplyVariable(Config& config, const std::string& name, const std::string& value) {
  const std::string key = ToLower(ReplaceAll(name.substr(kVariablePrefix.size()), "__", "."));
  const auto [table_name, field_name] = Cut(key, '.');
  const auto find = [&](const Message& parent, std::string_view child) -> const FieldDescriptor& {
    const FieldDescriptor& found = FindField(parent, child, name);
    if (found.is_map()) Fail(Code::kInvalidArgument, "{}: set {} in the file", name, child);
    return found;
  };
  Message& table = *Config::GetReflection()->MutableMessage(&config, &find(config, table_name));
  const FieldDescriptor& field = find(table, field_name);
  if (!field.is_repeated()) return SetScalar(table, field, value, name);
  table.GetReflection()->ClearField(&table, &field);
  for (const std::string_view element : Split(value, ',')) {
    if (!element.empty()) SetScalar(table, field, std::string(Trim(element)), name);
  }
}

void RequireAtLeast(std::string_view key, uint32_t value, uint32_t least) {
  if (value < least) Fail(Code::kInvalidArgument, "{} must be at least {}", key, least);
}

Path XdgFolder(const Environment& environment, const std::string& variable, const Path& in_home) {
  const auto absolute = [&](const std::string& name) {
    return environment.contains(name) && environment.at(name).starts_with('/');
  };
  if (absolute(variable)) return Path(environment.at(variable)) / "bulkhead";
  if (absolute("HOME")) return environment.at("HOME") / in_home / "bulkhead";
  const passwd* account = getpwuid(getuid());
  if (!account) Fail(Code::kInvalidArgument, "set HOME or {}", variable);
  return account->pw_dir / in_home / "bulkhead";
}

void FillGatewayPaths(Config::Gateway& gateway, const Path& data_dir) {
  for (const auto& [path, name] : {std::pair{gateway.mutable_socket(), "gateways/socket"},
                                   {gateway.mutable_ca_certificate(), "keys/ca.crt"},
                                   {gateway.mutable_ca_key(), "keys/ca.key"},
                                   {gateway.mutable_sealing_public_key(), "keys/sealing.pub"},
                                   {gateway.mutable_sealing_private_key(), "keys/sealing.key"}}) {
    *path = path->empty() ? data_dir / name : std::filesystem::absolute(*path);
  }
}

}  // namespace

Config ParseConfig(std::string_view toml, std::string_view file_name,
                   const Environment& environment) {
  Config config;
  const TomlReader reader(file_name);
  try {
    reader.ReadTable(toml::parse(toml), config);
  } catch (const toml::parse_error& error) {
    Fail(Code::kInvalidArgument, "{}: {}", reader.Where(error.source()), error.description());
  }
  for (const auto& [name, value] : environment) {
    if (name.starts_with(kVariablePrefix) && name.find("__") != name.npos) {
      ApplyVariable(config, name, value);
    }
  }
  RequireAtLeast("nats.replicas", config.nats().replicas(), 1);
  RequireAtLeast("jobs.max_queued", config.jobs().max_queued(), 1);
  RequireAtLeast("jobs.retention_hours", config.jobs().retention_hours(), 1);
  RequireAtLeast("jobs.default_timeout_ms", config.jobs().default_timeout_ms(), 1);
  RequireAtLeast("jobs.max_timeout_ms", config.jobs().max_timeout_ms(), 1);
  RequireAtLeast("worker.vm_memory_mib", config.worker().vm_memory_mib(),
                 kSmallestMachine.memory_mib);
  RequireAtLeast("sandboxes.collect_interval_ms", config.sandboxes().collect_interval_ms(), 100);
  RequireAtLeast("worker.vm_disk_mib", config.worker().vm_disk_mib(), kSmallestMachine.disk_mib);
  RequireAtLeast("worker.cpu_overcommit", config.worker().cpu_overcommit(), 1);
  RequireAtLeast("worker.disk_overcommit", config.worker().disk_overcommit(), 1);
  RequireAtLeast("fleet.target_load_percent", config.fleet().target_load_percent(), 1);
  RequireAtLeast("fleet.max_workers", config.fleet().max_workers(), config.fleet().min_workers());
  RequireAtLeast("gateway.max_connections", config.gateway().max_connections(), 1);
  RequireAtLeast("gateway.idle_timeout_ms", config.gateway().idle_timeout_ms(), 1);
  RequireAtLeast("gateway.webhook_retry_ms", config.gateway().webhook_retry_ms(), 1);
  CheckLanguages(config);
  return config;
}

Config LoadConfig(const Path& file, Environment overrides) {
  Environment environment = std::move(overrides);
  environment.merge(CurrentEnvironment());
  Config config =
      ParseConfig(file.empty() ? "" : ReadTextFile(file, 16_MiB), file.native(), environment);
  Config::Storage& storage = *config.mutable_storage();
  storage.set_data_dir(storage.data_dir().empty()
                           ? XdgFolder(environment, "XDG_DATA_HOME", ".local/share")
                           : std::filesystem::absolute(storage.data_dir()));
  storage.set_cache_dir(storage.cache_dir().empty()
                            ? XdgFolder(environment, "XDG_CACHE_HOME", ".cache")
                            : std::filesystem::absolute(storage.cache_dir()));
  for (const auto& [path, name] : {std::pair{storage.mutable_key(), "keys/storage.key"},
                                   {storage.mutable_tenant_keys(), "keys/tenants"}}) {
    *path = path->empty() ? Path(storage.data_dir()) / name : std::filesystem::absolute(*path);
  }
  FillGatewayPaths(*config.mutable_gateway(), storage.data_dir());
  return config;
}

std::string ConfigVariable(std::string_view key) {
  return Format("{}{}", kVariablePrefix, ToUpper(ReplaceAll(key, ".", "__")));
}

ServerAccess AccessTo(const Config::Nats& nats) {
  return {nats.url(), nats.tls_ca(), nats.tls_certificate(), nats.tls_key(),
          nats.credentials_file()};
}

ServerAccess AccessTo(const Config::Redis& redis) {
  return {redis.url(), redis.tls_ca(), redis.tls_certificate(), redis.tls_key()};
}

}  // namespace bulkhead
