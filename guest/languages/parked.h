// The interpreters that wait in a fresh VM, for the first program if that suits one.
#pragma once

#include "guest/languages/bash.h"
#include "guest/languages/node.h"
#include "guest/languages/python.h"

namespace bulkhead::guest {

class Parked {
 public:
  Task<> Start(const Warm& warm) {
    account_ = FindUser().account;
    co_await bash_.Start();
    co_await pythons_.Start(warm);
  }

  ParkedNode& node() { return node_; }

  // Null if the program has to be started afresh.
  Task<std::unique_ptr<UserProcess>> Release(const ProcessSpec& spec,
                                             const std::vector<Path>& input_files, bool rehearsal) {
    if (touched_) co_return nullptr;
    touched_ = !rehearsal;
    if (auto node = co_await node_.Release(spec, input_files)) co_return node;
    if (auto python = co_await pythons_.Release(spec, input_files, rehearsal)) co_return python;
    if (rehearsal) co_return nullptr;
    co_return co_await bash_.Release(spec);
  }

  // A template's own rehearsal may have changed the user's groups.
  void EndRehearsal() {
    if (FindUser().account != account_) Dismiss();
    pythons_.PrepareBlankScript();
  }
  std::unique_ptr<BlankScript> TakeBlankScript() { return pythons_.TakeBlankScript(); }

  // The same for an exec, whose script has a name of its own.
  Task<std::unique_ptr<UserProcess>> ReleaseForExec(const ProcessSpec& spec,
                                                    const std::vector<Path>& input_files) {
    KeepOnlyForExec();
    if (std::exchange(touched_, true)) co_return nullptr;
    co_return co_await pythons_.ReleaseForExec(spec, input_files);
  }

  // For a VM that turns out to be a sandbox. What is left shows in none of its files.
  void KeepOnlyForExec() {
    bash_.Dismiss();
    node_.Dismiss();
    pythons_.KeepOnlyForExec();
  }

  // Before a request that may change what Python started from.
  void NoteFileRequest(const FileRequest& request) {
    KeepOnlyForExec();
    const Path path = (defaults().folder / request.path()).lexically_normal();
    const bool is_input = request.kind() == FileRequest::WRITE &&
                          path.native().starts_with((defaults().folder / "").native()) &&
                          !IsAmongPackages(path);
    if (!is_input && !request.has_staging()) Dismiss();
  }

  // Once another program runs, it could see them, and change what they started from.
  void Dismiss() {
    bash_.Dismiss();
    node_.Dismiss();
    pythons_.Dismiss();
  }

 private:
  Account account_{};
  ParkedBash bash_;
  ParkedNode node_;
  ParkedPythons pythons_;
  bool touched_ = false;  // User code has run, and may have changed what they start from.
};

}  // namespace bulkhead::guest
