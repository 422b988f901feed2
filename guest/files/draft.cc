#include "guest/files/draft.h"

#include <set>

#include "base/crypto.h"

namespace bulkhead::guest {
namespace {

std::set<std::string>& HeldNames() {
  static auto* const names = new std::set<std::string>;
  return *names;
}

}  // namespace

bool DraftName::IsHeld(const std::string& name) { return HeldNames().contains(name); }

DraftName::DraftName(std::string name) : name_(std::move(name)) { HeldNames().insert(name_); }

DraftName::~DraftName() { HeldNames().erase(name_); }

Draft::Draft(const Path& folder) : path_(folder / (std::string(kDraftPrefix) + RandomHex(6))) {}

}  // namespace bulkhead::guest
