// The interpreters that wait in a template's snapshot, for the first job that suits one.
#pragma once

#include "guest/languages/bash.h"
#include "guest/languages/python.h"

namespace bulkhead::guest {

class Parked {
 public:
  Task<> Start(const Warm& warm) {
    account_ = FindUser().account;
    co_await bash_.Start();
    co_await pythons_.Start(warm);
  }

  // Null if the program has to be started afresh.
  Task<std::unique_ptr<UserProcess>> Release(const ProcessSpec& spec,
                                             const std::vector<Path>& input_files, bool rehearsal) {
    if (touched_) co_return nullptr;
    touched_ = !rehearsal;
    if (auto python = co_await pythons_.Release(spec, input_files, rehearsal)) co_return python;
    co_return rehearsal ? nullptr : bash_.Release(spec);
  }

  // A template's own rehearsal may have changed the user's groups.
  void EndRehearsal() {
    if (FindUser().account != account_) Dismiss();
    pythons_.PrepareBlankScript();
  }
  std::unique_ptr<BlankScript> TakeBlankScript() { return pythons_.TakeBlankScript(); }

  // In a VM that lasts, they would only linger.
  void Dismiss() {
    bash_.Dismiss();
    pythons_.Dismiss();
  }

 private:
  Account account_{};
  ParkedBash bash_;
  ParkedPythons pythons_;
  bool touched_ = false;  // User code has run, and may have changed what they start from.
};

}  // namespace bulkhead::guest
