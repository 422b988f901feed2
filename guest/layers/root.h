// The machine's root: read-only images, with its own disk laid over them.
//
// An image is a tree of files, or else a layer that an agent exported. That holds its tree in
// `.files`, and the extended attributes of those, which gVisor cannot read in an image, in
// `.attributes`.
#pragma once

#include <sys/stat.h>

#include <vector>

#include "base/io/files.h"

namespace bulkhead::guest {

constexpr const char* kLayerFiles = ".files";
constexpr const char* kLayerAttributes = ".attributes";
// On the machine's own disk, beside the overlay: for a build's mounts, and for Docker's overlays.
constexpr const char* kScratchFolder = "/dev/.disk";
constexpr const char* kVolumeDrivesFolder = "/dev/.volumes";

// The folders that make up the root. No path leads to them.
struct Layers {
  std::vector<Fd> images;  // The lowest first.
  Fd own;
  Fd merged;  // The root, without what is mounted in it.
};

// All are mounted, and so is the machine's own disk, at /disk.
struct RootParts {
  std::vector<Path> images;
  Path seed;  // If any, a layer whose files the disk is to begin with.
  std::string overlay_options;
};

// Makes the root the working folder, with /dev, /proc, /run and /sys in it.
Layers AssembleRoot(const RootParts& parts);
// Adds what a container runtime would, and an image that was made for one therefore lacks.
void FurnishRoot(bool building);
// Whether it is in /dev, /proc or /sys, which hide what the root has there.
bool IsInKernelFolder(const Path& path);

// Makes the target if need be.
void Mount(const Path& source, const Path& target, const char* type, unsigned long flags = 0,
           const char* options = nullptr);
// It stands for a file of a lower layer that was removed.
inline bool IsWhiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

}  // namespace bulkhead::guest
