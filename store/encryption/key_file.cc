#include "store/encryption/key_file.h"

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "base/text/text.h"
#include "base/text/text_file.h"

namespace bulkhead {

std::vector<SecretKey> ReadKeyFile(const Path& file) {
  std::vector<SecretKey> keys;
  if (!Exists(file)) return keys;
  const std::string text = ReadTextFile(file, 64_KiB);
  for (int number = 0; const std::string_view line : Split(text, '\n')) {
    ++number;
    if (Trim(line).empty() || Trim(line).starts_with('#')) continue;
    const std::optional<std::string> bytes = ParseHex(Trim(line));
    if (!bytes || bytes->size() != SecretKey::kBytes) {
      Fail(Code::kInvalidArgument,
           "line {} of {} is not a key of 64 hexadecimal digits, as `openssl rand -hex 32` prints",
           number, Quote(file.native()));
    }
    keys.emplace_back(*bytes);
  }
  if (keys.empty()) Fail(Code::kInvalidArgument, "{} holds no key", Quote(file.native()));
  return keys;
}

void EnsureKeyFile(const Path& file) {
  if (Exists(file)) return;
  MakeFolderDurably(file.parent_path());
  WriteFileDurably(file, RandomHex(SecretKey::kBytes) + '\n');
}

}  // namespace bulkhead
