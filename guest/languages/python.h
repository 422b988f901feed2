// Python interpreters that were started before the template's snapshot, and wait for a job.
//
// Each is a real `python3 -u main.py`, held by usercustomize.py just before it would open
// main.py. There are two: a slot's rehearsal uses up the first, which warms the very code and
// addresses that the job will use in the second.
#pragma once

#include <vector>

#include "guest/languages/parked_process.h"
#include "guest/languages/script.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// Whether it is read by the loader, the C library or the interpreter as that starts.
bool AffectsStartUp(std::string_view variable);

// Whether it is where Python looks for packages as it starts.
bool IsAmongPackages(const Path& file);

class ParkedPythons {
 public:
  // Does nothing in an image without a Python that can be parked, unless modules are to be loaded.
  Task<> Start(const Warm& warm);

  // Lets one go on as the spec's program. Null if the program has to be started afresh.
  Task<std::unique_ptr<UserProcess>> Release(const ProcessSpec& spec,
                                             const std::vector<Path>& input_files, bool rehearsal);
  Task<std::unique_ptr<UserProcess>> ReleaseForExec(ProcessSpec spec,
                                                    const std::vector<Path>& input_files);

  void KeepOnlyForExec() {
    for_rehearsal_ = {};
    blank_.reset();
  }
  void Dismiss() {
    KeepOnlyForExec();
    for_job_ = {};
  }

  void PrepareBlankScript() {
    if (for_job_.is_waiting()) blank_ = std::make_unique<BlankScript>();
  }
  std::unique_ptr<BlankScript> TakeBlankScript() { return std::move(blank_); }

 private:
  // Whether a Python that is already running can behave as one started for `spec` would.
  bool Suits(const ProcessSpec& spec, const std::vector<Path>& input_files) const;

  std::vector<std::string> command_;
  ParkedProcess for_rehearsal_;
  ParkedProcess for_job_;
  std::unique_ptr<BlankScript> blank_;
};

}  // namespace bulkhead::guest
