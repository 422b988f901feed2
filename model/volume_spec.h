// What may be asked of volumes: where they are mounted, and the paths within them.
#pragma once

#include <string>
#include <string_view>

#include "schemas/sandbox.pb.h"

namespace bulkhead {

// A machine that mounts any has this many drives for them.
constexpr size_t kVolumeDrives = 8;
constexpr uint64_t kVolumeDriveBytes = uint64_t{1} << 40;
// The folder of a drive's image that has the volume's files.
constexpr const char* kVolumeFiles = "files";

using VolumeMounts = google::protobuf::RepeatedPtrField<VolumeMount>;
using VolumeSaves = google::protobuf::RepeatedPtrField<VolumeSave>;

// Throws kInvalidArgument, or leaves each path in its plain form.
void CheckMounts(VolumeMounts& mounts);

// From the top of a volume, which is the empty one, and so without a slash at either end. Throws
// kInvalidArgument if it has "..", or is more than Linux takes.
std::string PathInVolume(std::string_view path);
// Throws kInvalidArgument unless Linux takes it.
std::string_view CheckedLinkTarget(std::string_view target);

// Keeps the last version of a volume that has had no writes since. Says whether anything is new.
bool NoteSaves(Sandbox& sandbox, const VolumeSaves& saves);
// Whether it holds the only copy of some writes to a volume.
bool HasUnsavedWrites(const Sandbox& sandbox);
// Throws kConflict if it does. `way_out` ends the message.
void RequireSavedWrites(const Sandbox& sandbox, std::string_view way_out);
constexpr std::string_view kToDiscardWrites =
    "or delete it with discardWrites=true, or --discard-writes";

}  // namespace bulkhead
