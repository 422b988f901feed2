// One attempt at a build.
#pragma once

#include "model/entry_reader.h"
#include "templates/recipe/context.h"
#include "templates/recipe/dockerfile.h"
#include "worker/builds/build_log.h"
#include "worker/builds/entries.h"
#include "worker/context.h"

namespace bulkhead {

struct BuildSite {
  // The upload's files, which are fetched when they are first needed.
  Task<std::shared_ptr<const recipe::Context>> Context(const std::string& upload) const;
  // Throws kInvalidArgument if a source names nothing.
  Task<EntrySource> Read(const std::string& upload, guest::Sources sources,
                         EntryReader::Filter wanted = {}) const;
  // A path that it has not given before.
  Path NewFile() const { return folder / Format("file-{}", ++files); }
  // What a layer or an upload may take, and all that is copied out of machines.
  uint64_t most_bytes() const { return context.config.templates().build_disk_mib() * 1_MiB; }
  // Waits until a VM of this size fits. kInvalidArgument if it never can.
  Task<Admission::Reserved> AwaitRoom(Resources size) const;

  const WorkerContext& context;
  BuildKey key;
  Recipe recipe;
  BuildLog& log;
  TemporaryFolder folder;
  mutable uint64_t machines = 0;  // Each is a new generation to the gateway.
  mutable uint64_t files = 0;
  mutable uint64_t spooled_bytes = 0;
  // Only the last is kept, since each can take much memory.
  mutable std::pair<std::string, std::shared_ptr<const recipe::Context>> last_upload;
};

// Says in which line the task failed, if it does.
template <class T>
Task<T> WithInstructionInError(const Instruction& instruction, Task<T> task) {
  try {
    co_return co_await task;
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", recipe::LocationOf(instruction), error.what());
  }
}

}  // namespace bulkhead
