// What gVisor's kernel, the Sentry, is told to give its guest.
//
// The guest starts in the agent's image. The template's images are at /image0, /image1 and so on,
// and /disk is a tmpfs whose pages lie in a file of the host. The agent makes its root of those, as
// in a microVM. The Sentry reads them all from descriptors, so there is no file server, and no path
// of the host for a guest to ask for.
#pragma once

#include <string>
#include <vector>

#include "base/io/files.h"
#include "model/resources.h"
#include "worker/machines/drive_files.h"

namespace bulkhead {

struct SentrySpec {
  // In the order of their mounts, which is that of their descriptors.
  std::vector<Path> Images() const;

  Resources size;
  Path agent_image;
  std::vector<Path> layers;  // The root first.
  DriveFiles volume_drives;
  Path seed;  // If any, a layer whose files the disk begins with.
};

// As config.json would have it.
std::string OciSpecOf(const SentrySpec& spec);
// What lies below and above each of its mounts, for --gofer-mount-confs.
std::string MountKindsOf(const SentrySpec& spec);

}  // namespace bulkhead
