#include "cli/stack/data_folder.h"

#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/io/socket.h"
#include "base/log.h"
#include "base/text/text.h"
#include "store/encryption/key_file.h"
#include "store/records/api_keys.h"

namespace bulkhead {
namespace {

constexpr uint32_t kInstallationFormat = 1;

bool IsFreePort(uint32_t port) {
  try {
    return port != 0 && Listen(Format("127.0.0.1:{}", port));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void MakePrivateFolder(const Path& path) {
  MakeFolderDurably(path);
  struct stat status{};
  Checked(stat(path.c_str(), &status), "inspect " + Quote(path.native()));
  if (!(status.st_mode & (S_IRWXG | S_IRWXO))) return;
  // One such as /tmp is not ours to close, even for root.
  const bool shared = status.st_uid != geteuid() || (status.st_mode & S_ISVTX);
  if (shared || chmod(path.c_str(), status.st_mode & S_IRWXU) != 0) {
    LogWarning("the data folder is open to other users; choose one that is this user's alone",
               {{"folder", path.native()}});
  }
}

uint16_t PickFreePort() {
  for (int tries = 0; tries < 1000; ++tries) {
    const uint16_t port = 20'000 + RandomNumber() % 12'000;
    if (IsFreePort(port)) return port;
  }
  Fail(Code::kExhausted, "cannot listen on any port of 127.0.0.1");
}

Task<Fd> DataFolder::Lock() const {
  MakePrivateFolder(path_);
  // A client holds the lock for an instant, to see whether anyone else does.
  for (const Stopwatch waited; waited.Elapsed() < 500ms; co_await Sleep(20ms)) {
    if (std::optional<Fd> lock = TryLock(path_ / "lock")) co_return std::move(*lock);
  }
  Fail(Code::kConflict, "a stack is running in {} already; stop it, or choose another --data",
       Quote(path_.native()));
}

Installation DataFolder::LoadInstallation(const Path& storage_key) const {
  const Path file = path_ / "installation.json";
  Installation installation;
  if (Exists(file)) {
    try {
      installation = FromJson<Installation>(ReadFile(file), UnknownFields::kKeep);
    } catch (const Error& error) {
      Fail(error.code(), "{}: {}", Quote(file.native()), error.what());
    }
  }
  if (installation.format() > kInstallationFormat) {
    Fail(Code::kInvalidArgument, "{} is from a later release; upgrade", Quote(file.native()));
  }
  const std::string before = ToJson(installation);
  installation.set_format(kInstallationFormat);
  if (installation.made_storage_key() && !Exists(storage_key)) {
    Fail(Code::kNotFound,
         "the storage key {} is missing, and what is stored cannot be read without it. Put it "
         "back; or, to go on without that data, make a new one with `bulkhead keygen`",
         Quote(storage_key.native()));
  }
  EnsureKeyFile(storage_key);
  ReadKeyFile(storage_key);
  installation.set_made_storage_key(true);
  if (installation.api_key().empty()) installation.set_api_key(NewApiKeyText());
  for (std::string* password :
       {installation.mutable_nats_password(), installation.mutable_nats_client_password(),
        installation.mutable_redis_password()}) {
    if (password->empty()) *password = RandomHex(20);
  }
  if (!IsFreePort(installation.nats_port())) installation.set_nats_port(PickFreePort());
  while (!IsFreePort(installation.redis_port()) ||
         installation.redis_port() == installation.nats_port()) {
    installation.set_redis_port(PickFreePort());
  }
  if (ToJson(installation) != before) WriteFileDurably(file, ToJson(installation) + '\n');
  return installation;
}

void DataFolder::WriteEnv(const Environment& variables) const {
  std::string text;
  for (const auto& [name, value] : variables)
    text += Format("export {}={}\n", name, ShellQuote(value));
  WriteFileDurably(env_file(), text);
}

Environment DataFolder::ReadEnvIfRunning() const {
  Environment variables;
  if (!Exists(env_file()) || TryLock(path_ / "lock")) return variables;
  const std::string text = ReadFile(env_file());
  for (const std::string_view line : Split(text, '\n')) {
    const auto [name, value] = Cut(Cut(line, ' ').second, '=');
    if (!name.empty()) variables.emplace(name, ReplaceAll(value, "'", ""));
  }
  return variables;
}

}  // namespace bulkhead
