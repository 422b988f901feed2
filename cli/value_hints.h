// What CLI11 has no place for about an option's value, for completion and for usage errors.
#pragma once

#include <string>
#include <vector>

namespace bulkhead {

// What a value names.
enum class Referent {
  kNothing,
  kCommand,
  kFile,
  kFolder,
  kPlace,  // A file, or SANDBOX:PATH.
  kJob,
  kKey,
  kSandbox,
  kSecret,
  kSnapshot,
  kTemplate,
};

struct ValueHints {
  enum class Type { kText, kWholeNumber, kNumber };

  void Names(Referent what) { referent = what; }
  // They are offered, not enforced: the command or the server judges the value.
  void Offers(std::vector<std::string> words) { choices = std::move(words); }

  Type type = Type::kText;
  Referent referent = Referent::kNothing;
  std::vector<std::string> choices;
};

}  // namespace bulkhead
