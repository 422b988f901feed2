#include "guest/files/draft.h"

#include <set>

#include "base/crypto.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kRandomBytes = 6;

std::set<std::string>& HeldNames() {
  static auto* const names = new std::set<std::string>;
  return *names;
}

}  // namespace

bool LooksLikeDraft(std::string_view name) {
  if (!name.starts_with(kDraftPrefix)) return false;
  const auto bytes = ParseHex(name.substr(kDraftPrefix.size(), 2 * kRandomBytes));
  return bytes && bytes->size() == kRandomBytes;
}

bool DraftName::IsHeld(const std::string& name) { return HeldNames().contains(name); }

DraftName::DraftName(std::string name) : name_(std::move(name)) { HeldNames().insert(name_); }

DraftName::~DraftName() { HeldNames().erase(name_); }

Draft::Draft(const Path& folder)
    : path_(folder / (std::string(kDraftPrefix) + RandomHex(kRandomBytes))) {}

}  // namespace bulkhead::guest
