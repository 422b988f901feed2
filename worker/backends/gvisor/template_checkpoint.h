// A template as gVisor runs it: booted once and saved, ready to be restored.
#pragma once

#include "worker/backends/backend.h"
#include "worker/backends/gvisor/sentry.h"

namespace bulkhead {

class TemplateCheckpoint final : public PreparedTemplate {
 public:
  // Makes it first if `cache` has none. Holds it open, so it may be pruned from there afterwards.
  static Task<std::shared_ptr<const TemplateCheckpoint>> Load(std::shared_ptr<const Runsc> runsc,
                                                              std::string pinned,
                                                              Blueprint blueprint, Path cache,
                                                              Progress progress);

  Task<std::unique_ptr<Machine>> Start(const Path& parent, DriveFiles volumes) const override;
  Task<> Rehearse(Machine& machine, Interpreter expected) const override;

 private:
  TemplateCheckpoint(std::shared_ptr<const Runsc> runsc, std::string pinned, Blueprint blueprint,
                     Checkpoint checkpoint)
      : runsc_(std::move(runsc)),
        pinned_(std::move(pinned)),
        blueprint_(std::move(blueprint)),
        checkpoint_(std::move(checkpoint)) {}

  const std::shared_ptr<const Runsc> runsc_;
  const std::string pinned_;
  const Blueprint blueprint_;
  const Checkpoint checkpoint_;
};

SentrySpec SentrySpecOf(const Runsc& runsc, const Blueprint& blueprint);
// Tells a machine of this template what its snapshots will need.
void NoteOrigin(Machine& machine, const Runsc& runsc, const std::string& pinned,
                const Blueprint& blueprint);

}  // namespace bulkhead
