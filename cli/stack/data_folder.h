// The folder in which a stack keeps its state, and tells clients how to reach it.
#pragma once

#include "base/io/process.h"
#include "schemas/installation.pb.h"

namespace bulkhead {

// Makes it if need be, and closes it to other users.
void MakePrivateFolder(const Path& path);

class DataFolder {
 public:
  explicit DataFolder(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  Path env_file() const { return path_ / "env"; }
  Path jetstream() const { return path_ / "jetstream"; }

  // Makes the folder, and takes it for as long as the descriptor is open.
  Task<Fd> Lock() const;
  // Generates what is missing, and replaces a port that something else has taken. Throws if the
  // storage key, which it makes the first time, has gone since.
  Installation LoadInstallation(const Path& storage_key) const;

  void WriteEnv(const Environment& variables) const;
  // Nothing if the file was left by a stack that died.
  Environment ReadEnvIfRunning() const;

 private:
  Path path_;
};

// A port on loopback that is free now. It is below those that the kernel gives to outgoing
// connections, so that none of them takes it while its server restarts.
uint16_t PickFreePort();

}  // namespace bulkhead
